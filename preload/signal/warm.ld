/* Puts the code that every sample runs side by side, for warm.c: first what is common, then each
 * runtime's. Functions that are marked cold stay out. */
SECTIONS
{
  .text.seldom : { *(.text.unlikely .text.unlikely.*) }
  .text.sampling : ALIGN(CONSTANT(COMMONPAGESIZE))
  {
    HIDDEN(warm_common = .);
    *preload/signal/warm.o(.text .text.*)
    *preload/signal/signals.o(.text.on_sampling_signal .text.signals_guard_is_ours)
    *preload/signal/schedule.o(.text.schedule_weigh .text.schedule_is_event)
    *preload/signal/backlog.o(.text.backlog_add .text.backlog_is_overdrawn)
    *preload/signal/process.o(.text.process_is_orphaned)
    *preload/signal/runtimes.o(.text.runtimes_list)
    *preload/signal/modules.o(.text.module_find)
    *preload/signal/emit.o(.text.emit_record .text.emit_to_subscribers .text.emit_program)
    *preload/signal/emit.o(.text.names_known)
    *preload/signal/subscribers.o(.text .text.*)
    *preload/signal/reader.o(.text .text.*)
    *preload/signal/sampler.o(.text .text.*)
    *preload/signal/tick.o(.text .text.*)
    *preload/arch/self_*.o(.text .text.*)
    *preload/wire/r*.o(.text.region_append .text.ring_append)
    *preload/walk/native/unwind.o(.text .text.*)
    *preload/walk/native/rules.o(.text.rules_* .text.look_up*)
    *preload/walk/walk.o(.text .text.*)
    *preload/walk/labels.o(.text.walk_labels)
    *preload/walk/memory.o(.text .text.*)
    *preload/walk/lua/chunk.o(.text .text.*)
    *preload/walk/lua/naming.o(.text .text.*)
    *preload/walk/text.o(.text.text_read)
    HIDDEN(warm_puc = .);
    *preload/walk/puc/anchors.o(.text .text.*)
    *preload/walk/puc/calls.o(.text .text.*)
    *preload/walk/puc/heap.o(.text.text_of)
    *preload/walk/puc/heap.o(.text.read_table)
    *preload/walk/puc/labels.o(.text.puc_read_labels .text.table_at*)
    *preload/walk/puc/name.o(.text .text.*)
    *preload/walk/puc/object.o(.text .text.*)
    *preload/walk/puc/pattern.o(.text .text.*)
    *preload/walk/puc/walker.o(.text .text.*)
    HIDDEN(warm_luajit = .);
    EXCLUDE_FILE(*/heap.o */coroutines.o */exits.o) *preload/walk/luajit/*.o(.text .text.*)
    *preload/walk/luajit/heap.o(.text.text_of)
    HIDDEN(warm_perl = .);
    *preload/walk/perl/*.o(.text .text.*)
    HIDDEN(warm_end = .);
  }
}
INSERT BEFORE .text;
