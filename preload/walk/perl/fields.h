/* The numbers that describe one build of perl, each with the expression that gives it under that
 * perl's headers. Included wherever FIELD is defined: by layout.h to declare the table, and after
 * agent/runtime/perl/probe.h to measure it. */

/* Which perl this is. */
FIELD(version, PERL_VERSION)
FIELD(options, PROBE_OPTIONS)
FIELD(interpreter_size, PROBE_INTERPRETER_SIZE)

/* Offsets in the interpreter of PL_op and so on; 0 where they are globals. */
FIELD(pl_op, PROBE_VARIABLE(Iop))
FIELD(pl_curcop, PROBE_VARIABLE(Icurcop))
FIELD(pl_curstack, PROBE_VARIABLE(Icurstack))
FIELD(pl_curstackinfo, PROBE_VARIABLE(Icurstackinfo))
FIELD(pl_stack_sp, PROBE_VARIABLE(Istack_sp))
FIELD(pl_top_env, PROBE_VARIABLE(Itop_env))
FIELD(pl_compiling, PROBE_VARIABLE(Icompiling))
FIELD(pl_runops, PROBE_VARIABLE(Irunops))
FIELD(pl_origfilename, PROBE_VARIABLE(Iorigfilename))
FIELD(pl_defgv, PROBE_VARIABLE(Idefgv))
FIELD(pl_regex_pad, PROBE_REGEX_PAD)

FIELD(si_size, sizeof(PERL_SI))
FIELD(si_stack, offsetof(PERL_SI, si_stack))
FIELD(si_contexts, offsetof(PERL_SI, si_cxstack))
FIELD(si_previous, offsetof(PERL_SI, si_prev))
FIELD(si_top, offsetof(PERL_SI, si_cxix))
FIELD(si_top_call, PROBE_SI_TOP_CALL)
FIELD(si_type, offsetof(PERL_SI, si_type))
FIELD(si_type_sort, PERLSI_SORT)

FIELD(cx_size, sizeof(PERL_CONTEXT))
FIELD(cx_u16, offsetof(PERL_CONTEXT, blk_u16))
FIELD(cx_cop, offsetof(PERL_CONTEXT, blk_oldcop))
FIELD(cx_return, offsetof(PERL_CONTEXT, blk_sub.retop))
FIELD(cx_cv, offsetof(PERL_CONTEXT, blk_sub.cv))
FIELD(cx_file, offsetof(PERL_CONTEXT, blk_eval.old_namesv))
FIELD(cx_type_sub, CXt_SUB)
FIELD(cx_type_format, CXt_FORMAT)
FIELD(cx_type_eval, CXt_EVAL)
FIELD(cx_type_defer, PROBE_CX_DEFER)
FIELD(cx_is_multicall, CXp_MULTICALL)
FIELD(cx_is_regex, CXp_SUB_RE)
FIELD(cx_is_fake, CXp_SUB_RE_FAKE)
FIELD(cx_is_try, PROBE_CX_TRY)

/* op_type is a bit-field in the 16 bits before op_flags. */
FIELD(op_type, offsetof(OP, op_flags) - 2)
FIELD(cop_size, sizeof(COP))
FIELD(cop_line, offsetof(COP, cop_line))
FIELD(cop_file, PROBE_COP_FILE)

FIELD(sv_type_gv, SVt_PVGV)
FIELD(sv_type_hv, SVt_PVHV)
FIELD(sv_type_cv, SVt_PVCV)
FIELD(sv_type_format, SVt_PVFM)
FIELD(sv_is_string, SVf_POK)
FIELD(sv_is_reference, SVf_ROK)

FIELD(cv_size, sizeof(XPVCV))
FIELD(cv_stash, offsetof(XPVCV, xcv_stash))
FIELD(cv_start, offsetof(XPVCV, xcv_start_u))
FIELD(cv_xsub, offsetof(XPVCV, xcv_root_u))
FIELD(cv_gv, offsetof(XPVCV, xcv_gv_u))
FIELD(cv_file, offsetof(XPVCV, xcv_file))
FIELD(cv_flags, offsetof(XPVCV, xcv_flags))
FIELD(cv_depth, offsetof(XPVCV, xcv_depth))
FIELD(cv_is_xsub, CVf_ISXSUB)
FIELD(cv_is_named, CVf_NAMED)
FIELD(cv_is_lexical, PROBE_CV_LEXICAL)

FIELD(gv_size, sizeof(XPVGV))
FIELD(gv_name, offsetof(XPVGV, xiv_u))
FIELD(gv_stash, offsetof(XPVGV, xnv_u))
FIELD(gp_cv, offsetof(GP, gp_cv))
FIELD(gp_effective, offsetof(GP, gp_egv))

/* A stash's name is in its auxiliary part: in the body, or with hv_aux 0 after the buckets. */
FIELD(hv_has_aux, PROBE_HV_HAS_AUX)
FIELD(hv_aux, PROBE_HV_AUX)
FIELD(hv_max, offsetof(XPVHV, xhv_max))
FIELD(aux_size, sizeof(struct xpvhv_aux))
FIELD(aux_name, offsetof(struct xpvhv_aux, xhv_name_u))
FIELD(aux_name_count, offsetof(struct xpvhv_aux, xhv_name_count))
