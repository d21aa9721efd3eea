#include "agent/sink/jit/words.h"

#include <inttypes.h>

static const char *const reasons[JIT_REASONS] = {
    [JIT_INTERRUPTED] = "is interrupted by an error, a debug hook, a callback or a finalizer",
    [JIT_TOO_SHORT] = ("calls a function that cannot be compiled, too early to be worth keeping "
                       "(minstitch)"),
    [JIT_TOO_LONG] = "grows too long (maxrecord, maxirconst)",
    [JIT_TOO_DEEP] = "needs too many stack slots for its nested calls",
    [JIT_TOO_MANY_SNAPSHOTS] = "has too many branches (maxsnap)",
    [JIT_MET_BLACKLISTED] = "runs into a blacklisted loop or function",
    [JIT_RETRY] = "has to be recorded again",
    [JIT_LEFT_LOOP] = "leaves its loop before it has gone round",
    [JIT_INNER_LOOP] = "runs into an inner loop that is not compiled",
    [JIT_LOOP_UNROLL] = "unrolls an inner loop or tail calls too often (loopunroll)",
    [JIT_BAD_TYPE] = "has an operand or argument of a type that is not compiled there",
    [JIT_MET_DISABLED] = "enters a function that jit.off has excluded",
    [JIT_CALL_UNROLL] = "inlines a recursive call too often (callunroll)",
    [JIT_DOWN_RECURSION] = "returns through a recursion, and begins again there",
    [JIT_BUILTIN_VARIANT] = "calls a builtin with arguments for which it is not compiled",
    [JIT_RETURN] = "returns to a caller that it cannot follow, such as pcall or C code",
    [JIT_BAD_KEY] = "stores under a key that is nil or NaN",
    [JIT_NO_METAMETHOD] = "uses a value that lacks the metamethod for it",
    [JIT_INDEX_CHAIN] = "follows too long a chain of __index or __newindex",
    [JIT_MIXED_TABLE] = ("looks up a number in a table that has them in both its array and its "
                         "hash part"),
    [JIT_UNCACHED_SYMBOL] = "uses a C symbol for the first time",
    [JIT_C_CONVERSION] = "converts or initializes a C type in a way that is not compiled",
    [JIT_C_CALL] = ("calls a C function whose signature is not compiled, such as with a struct by "
                    "value"),
    [JIT_FAILING_GUARD] = "has a check that could never pass",
    [JIT_TOO_MANY_CARRIED] = "carries too many values from one round of its loop to the next",
    [JIT_UNSTABLE_TYPE] = "has a variable whose type changes from round to round (instunroll)",
    [JIT_NO_CODE_MEMORY] = "gets no memory for its machine code (maxmcode)",
    [JIT_CODE_TOO_LONG] = "has more machine code than one area holds (sizemcode)",
    [JIT_NEXT_CODE_AREA] = "needs a new area for its machine code",
    [JIT_TOO_MANY_SPILLS] = "keeps too many values alive at once",
    [JIT_BAD_REGISTERS] = "meets a fault in LuaJIT's choice of registers",
    [JIT_NO_MACHINE_CODE] = "has an operation for which LuaJIT has no machine code",
    [JIT_CARRIED_TOO_COMPLEX] = "swaps values between rounds in too complex a way",
    [JIT_JOIN_TOO_COMPLEX] = "takes over too many values from the trace that it branches from",
    [JIT_REASON_FOREIGN] = "aborts for a reason that this build numbers in an unknown way",
    [JIT_REASON_FORGOTTEN] = "aborts for a reason that LuaJIT no longer remembers",
};

static const char *const constructs[JIT_CONSTRUCTS] = {
    [JIT_OTHER_CONSTRUCT] = "meets a construct that is not compiled, such as a closure",
    [JIT_CLOSURE] = "creates a closure, which LuaJIT does not compile",
    [JIT_CLOSE_UPVALUES] = ("leaves a scope whose variables a closure may hold, which LuaJIT does "
                            "not compile"),
    [JIT_VARARGS] = "uses `...` in a way that LuaJIT does not compile",
    [JIT_PAIRS] = "iterates with pairs or next, which this LuaJIT does not compile",
    [JIT_TABLE_OF_RESULTS] = ("fills a table with all results of a call or of `...`, which this "
                              "LuaJIT does not compile"),
};

void words_print_reason(enum jit_reason reason, enum jit_construct construct, const char *builtin,
                        FILE *out)
{
    if (builtin && reason == JIT_TOO_SHORT)
        fprintf(out, "calls %s, which is not compiled, too early to be worth keeping (minstitch)",
                builtin);
    else if (builtin && reason == JIT_BUILTIN_VARIANT)
        fprintf(out, "calls %s with arguments for which it is not compiled", builtin);
    else
        fprintf(out, "%s%s%s", reason == JIT_BYTECODE ? constructs[construct] : reasons[reason],
                builtin ? ", in " : "", builtin ? builtin : "");
}

static void print_place(struct found_place place, FILE *out)
{
    if (!place.code)
        fputs("an unknown place", out);
    else if (place.line)
        fprintf(out, "%s:%" PRIu64, place.code->file, place.line);
    else
        fprintf(out, "an unknown line of %s", place.code->file);
}

void words_print_start(const struct found_start *start, FILE *out)
{
    static const char *const origins[JIT_ORIGINS] = {
        [JIT_FROM_LOOP] = "loop",     [JIT_FROM_ENTRY] = "function",
        [JIT_FROM_BRANCH] = "branch", [JIT_FROM_CALL] = "code after the call",
        [JIT_FROM_RETURN] = "return",
    };
    fprintf(out, "%s at ", origins[start->origin]);
    print_place(start->place, out);
}

void words_print_cause(const struct found_cause *cause, FILE *out)
{
    if (cause->aborts)
        fprintf(out, "%" PRIu64 " abort%s at ", cause->aborts, cause->aborts > 1 ? "s" : "");
    else
        fputs("derived from the bytecode: ", out);
    print_place(cause->place, out);
    fputs(cause->aborts ? ": the trace " : " ", out);
    words_print_reason(cause->reason, cause->construct, cause->builtin, out);
    fputc('\n', out);
}
