// Writes the Go runtime's own profiles to the current folder, each as KIND.pb.gz.
package main

import (
	"context"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte
var dropped []byte

//go:noinline
func keep() { kept = append(kept, make([]byte, 1<<20)) }

//go:noinline
func drop() { dropped = make([]byte, 1<<20) }

func spin(context.Context) {
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
	}
}

func contend() {
	var lock sync.Mutex
	var all sync.WaitGroup
	for i := 0; i < 4; i++ {
		all.Add(1)
		go func() {
			defer all.Done()
			lock.Lock()
			defer lock.Unlock()
			time.Sleep(20 * time.Millisecond)
		}()
	}
	all.Wait()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func create(kind string) *os.File {
	file, err := os.Create(kind + ".pb.gz")
	check(err)
	return file
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	check(pprof.StartCPUProfile(create("cpu")))
	pprof.Do(context.Background(), pprof.Labels("route", "/a;b"), spin)
	pprof.StopCPUProfile()
	for i := 0; i < 8; i++ {
		keep()
		drop()
	}
	dropped = nil
	contend()
	runtime.GC()
	for _, kind := range []string{"heap", "allocs", "mutex", "block", "goroutine"} {
		check(pprof.Lookup(kind).WriteTo(create(kind), 0))
	}
}
