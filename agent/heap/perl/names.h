/* The names of packages, subs and variables, as steps of paths. Each is worked out once, and its
 * text lasts until perl_names_free. */
#pragma once

#include "agent/heap/perl/pads.h"

void perl_names_begin(struct perl_heap *heap);
void perl_names_free(struct perl_heap *heap);

/* "Shop::Cart"; "__ANON__" for one that was deleted. */
const char *perl_package_name(struct perl_heap *heap, uint64_t stash);

/* The step for a value that is blessed, or else for a sub: "Shop::Cart", or "main::__ANON__" with
 * its file and line. STEP_NONE for any other. */
struct step perl_step_of_value(struct perl_heap *heap, uint64_t address);

/* "my %seen", "state $count". */
struct step perl_step_of_variable(struct perl_heap *heap, struct perl_variable variable);

/* "field @items", of an instance of that class. */
struct step perl_step_of_field(struct perl_heap *heap, uint64_t stash, uint64_t index);

/* The frame of a STEP_LAZY that one of these gave. */
struct profile_frame perl_frame_of(const struct perl_heap *heap, const uint64_t token[2]);

/* The file that the string at this address names. */
const char *perl_file_name(struct perl_heap *heap, uint64_t address);

/* As the program wrote it, and not beyond a length that anyone would read. */
struct span perl_key_text(struct perl_heap *heap, struct perl_key key);

/* "HASH", as `ref` says. */
const char *perl_type_name(enum perl_kind kind);
