/* Measures a perl from its own headers. This text, followed by fields.h and heap_fields.h of
 * preload/walk/perl, is compiled to assembly and never run: each field comes out as a line
 * "#perl NAME VALUE". The build does that for the local perl, and the agent for one that no table
 * covers. */
#include "config.h"

/* A perl built against an older glibc asks for a header that is gone. */
#if !__has_include(<xlocale.h>)
#undef I_XLOCALE
#endif

#include "EXTERN.h"
#include "perl.h"

#include <stddef.h>

#define FIELD(name, expression)                                                                    \
    void probe_##name(void)                                                                        \
    {                                                                                              \
        __asm__ volatile("\n#perl " #name " %c0" : : "i"((long)(expression)));                     \
    }

/* What the walker takes for granted. */
_Static_assert(sizeof(void *) == 8 && sizeof(line_t) == 4, "word sizes");
_Static_assert(offsetof(SV, sv_flags) == 12 && offsetof(SV, sv_u) == 16 && SVTYPEMASK == 0xff,
               "the head of a value");
_Static_assert(offsetof(HEK, hek_len) == 4 && offsetof(HEK, hek_key) == 8 && HVhek_UTF8 == 1,
               "a shared string");
_Static_assert(offsetof(OP, op_next) == 0 && MAXO <= 512, "an op");
_Static_assert(offsetof(JMPENV, je_prev) == 0, "a jump buffer");
_Static_assert(offsetof(PERL_CONTEXT, cx_type) == 0 && CXTYPEMASK == 0xf && CXt_NULL == 0 &&
                   sizeof(PERL_CONTEXT) < 256 && sizeof(XPVCV) < 256,
               "a context");
_Static_assert(offsetof(PERL_CONTEXT, blk_sub.retop) == offsetof(PERL_CONTEXT, blk_eval.retop) &&
                   offsetof(PERL_CONTEXT, blk_sub.cv) == offsetof(PERL_CONTEXT, blk_format.cv),
               "the fields that calls share");

/* What the heap reader takes for granted. */
_Static_assert(offsetof(HE, hent_next) == 0 && offsetof(HE, hent_hek) == 8 && sizeof(HE) == 24 &&
                   HEf_SVKEY == -2,
               "an entry of a hash");
_Static_assert(offsetof(XPVCV, xcv_outside) == offsetof(XPVCV, xcv_file) + 16, "a sub's pads");

/* The bits of enum perl_option. */
enum {
    PROBE_OPTIONS = 0
#ifdef MULTIPLICITY
                    | 1
#endif
#ifdef USE_ITHREADS
                    | 2
#endif
#ifdef USE_LONG_DOUBLE
                    | 4
#endif
#ifdef USE_QUADMATH
                    | 8
#endif
#ifdef PERL_RC_STACK
                    | 16
#endif
#ifdef DEBUG_LEAKING_SCALARS
                    | 32
#endif
};

#ifdef MULTIPLICITY
#define PROBE_INTERPRETER_SIZE sizeof(PerlInterpreter)
#define PROBE_VARIABLE(field) offsetof(PerlInterpreter, field)
#else
#define PROBE_INTERPRETER_SIZE 0
#define PROBE_VARIABLE(field) 0
#endif

#ifdef USE_ITHREADS
#define PROBE_COP_FILE offsetof(COP, cop_file)
#define PROBE_REGEX_PAD PROBE_VARIABLE(Iregex_pad)
#define PROBE_OP_PATTERN offsetof(PMOP, op_pmoffset)
#else
#define PROBE_COP_FILE offsetof(COP, cop_filegv)
#define PROBE_REGEX_PAD 0
#define PROBE_OP_PATTERN offsetof(PMOP, op_pmregexp)
#endif

_Static_assert(offsetof(UNOP, op_first) == offsetof(OP, op_flags) + 6 &&
                   offsetof(LOGOP, op_other) == offsetof(UNOP, op_first) + 8 &&
                   PROBE_OP_PATTERN == offsetof(UNOP, op_first) + 16,
               "the way from an op to its pattern");

#if PERL_VERSION >= 32
#define PROBE_SI_TOP_CALL offsetof(PERL_SI, si_cxsubix)
#else
#define PROBE_SI_TOP_CALL 0
#endif

#ifdef CXt_DEFER
#define PROBE_CX_DEFER CXt_DEFER
#else
#define PROBE_CX_DEFER 0
#endif

#ifdef CXp_TRY
#define PROBE_CX_TRY CXp_TRY
#else
#define PROBE_CX_TRY 0
#endif

#ifdef CVf_LEXICAL
#define PROBE_CV_LEXICAL CVf_LEXICAL
#else
#define PROBE_CV_LEXICAL CVf_NAMED
#endif

#ifdef SVphv_HasAUX
#define PROBE_HV_HAS_AUX SVphv_HasAUX
#else
#define PROBE_HV_HAS_AUX SVf_OOK
#endif

#if PERL_VERSION >= 36
#define PROBE_HV_AUX offsetof(struct xpvhv_with_aux, xhv_aux)
#else
#define PROBE_HV_AUX 0
#endif

#ifdef HVhek_NOTSHARED
#define PROBE_KEY_IS_UNSHARED HVhek_NOTSHARED
#else
#define PROBE_KEY_IS_UNSHARED HVhek_UNSHARED
#endif

#if PERL_VERSION >= 22
#define PROBE_PAD_NAME(number) number
#define PROBE_PAD_IS_OUR 0
#else
#define PROBE_PAD_NAME(number) 0
#define PROBE_PAD_IS_OUR (SVpad_NAME | SVpad_OUR)
#endif

#if defined PADNAMEf_OUTER
#define PROBE_PAD_IS_CAPTURED PADNAMEf_OUTER
#define PROBE_PAD_IS_STATE PADNAMEf_STATE
#elif defined PADNAMEt_OUTER
#define PROBE_PAD_IS_CAPTURED PADNAMEt_OUTER
#define PROBE_PAD_IS_STATE PADNAMEt_STATE
#else
#define PROBE_PAD_IS_CAPTURED SVf_FAKE
#define PROBE_PAD_IS_STATE SVpad_STATE
#endif

#if PERL_VERSION >= 38
#define PROBE_OBJECT(number) number
#else
#define PROBE_OBJECT(number) 0
#endif
