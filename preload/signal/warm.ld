/* Puts the code that most samples run side by side, for warm.c: first what is common, then each
 * runtime's. Functions that are marked cold stay out, as do those listed first. */
SECTIONS
{
  .text.seldom :
  {
    *(.text.unlikely .text.unlikely.*)
    *preload/walk/*.o(.text.*_line* .text.add_steps* .text.consider* .text.show_unpaired* .text.read_string*)
    *preload/walk/luajit/*.o(.text.*_scan* .text.*_search* .text.*_ffi* .text.*_reach_trace* .text.*marker*)
    *preload/walk/luajit/*.o(.text.in_transit* .text.at_number* .text.holds* .text.*_function_around*)
    *preload/walk/perl/*.o(.text.first_kid* .text.*_entry* .text.match_glob* .text.add_label* .text.add_file*)
    *preload/walk/perl/*.o(.text.is_consistent* .text.runs_on_this_stack* .text.xsub_in_registers*)
  }
  .text.sampling : ALIGN(CONSTANT(COMMONPAGESIZE))
  {
    HIDDEN(warm_common = .);
    *preload/signal/signals.o(.text.on_sampling_signal .text.signals_guard_is_ours)
    *preload/signal/schedule.o(.text.schedule_count .text.schedule_is_event)
    *preload/signal/tick.o(.text .text.*)
    *preload/signal/warm.o(.text .text.*)
    *preload/signal/process.o(.text.process_is_orphaned)
    *preload/signal/runtimes.o(.text.runtimes_list)
    *preload/signal/modules.o(.text.module_find .text.use_first_in_round* .text.is_still_loaded*)
    *preload/signal/emit.o(.text.emit_sample .text.emit_program .text.names_known)
    *preload/signal/subscribers.o(.text.subscribers_offer .text.subscribers_want .text.subscribers_catch_up)
    *preload/signal/reader.o(.text.memory_*)
    *preload/signal/sampler.o(.text .text.*)
    *preload/signal/thread_name.o(.text.thread_name_copy)
    *preload/arch/self_*.o(.text .text.*)
    *preload/wire/r*.o(.text.region_append .text.ring_append)
    *preload/walk/native/changes.o(.text .text.*)
    *preload/walk/native/unwind.o(.text .text.*)
    *preload/walk/links.o(.text.native_find_saved)
    *preload/walk/native/rules.o(.text.rules_*)
    *preload/walk/last_stack.o(.text .text.*)
    *preload/walk/walk.o(.text .text.*)
    *preload/walk/key_cache.o(.text .text.*)
    *preload/walk/labels.o(.text.walk_labels)
    *preload/walk/lua/naming.o(.text.naming_*)
    HIDDEN(warm_puc = .);
    *preload/walk/puc/anchors.o(.text .text.*)
    *preload/walk/puc/calls.o(.text .text.*)
    *preload/walk/puc/heap.o(.text.read_table)
    *preload/walk/puc/labels.o(.text.puc_read_labels .text.table_at*)
    *preload/walk/puc/name.o(.text .text.*)
    *preload/walk/puc/object.o(.text .text.*)
    *preload/walk/puc/pattern.o(.text .text.*)
    *preload/walk/puc/walker.o(.text .text.*)
    HIDDEN(warm_luajit = .);
    EXCLUDE_FILE(*/heap.o */coroutines.o */exits.o) *preload/walk/luajit/*.o(.text .text.*)
    HIDDEN(warm_perl = .);
    *preload/walk/perl/*.o(.text .text.*)
    HIDDEN(warm_end = .);
  }
}
INSERT BEFORE .text;
