# Completion of luasamp and luasamp-inject for bash.
# shellcheck shell=bash

# COMMAND|LETTER|NAME|ARGUMENT|KIND|WORDS|HELP for each option. KIND says what completes its
# argument. A line without LETTER and NAME is the command's own, and its KIND is for the operands.
# What has no HELP is accepted, but not offered.
_luasamp_table() {
    cat <<'END'
@COMPLETIONS@
END
}

# Offers what compgen finds for TEXT, after PREFIX: _luasamp_offer PREFIX TEXT COMPGEN-OPTION...
_luasamp_offer() {
    mapfile -t COMPREPLY < <(compgen -P "$1" "${@:3}" -- "$2")
}

# _luasamp_value KIND WORDS TEXT
_luasamp_value() {
    local pids
    case $1 in
    file) compopt -o default ;;
    folder) compopt -o dirnames ;;
    pid) pids=(/proc/[0-9]*) && _luasamp_offer '' "$3" -W "${pids[*]#/proc/}" ;;
    list) _luasamp_offer "${3%"${3##*,}"}" "${3##*,}" -W "$2" ;;
    key) compopt -o nospace && _luasamp_offer '' "$3" -W "$2" -S = ;;
    word) _luasamp_offer '' "$3" -W "$2" ;;
    esac
}

_luasamp() {
    local table command letter name argument kind choices help
    local -a words starts offered
    local -A kinds lists
    local operands='' option has_options=1 rest=${COMP_LINE:0:COMP_POINT} i last
    COMPREPLY=()
    table=$(_luasamp_table)

    # bash splits at = and :, so this joins the pieces again.
    for ((i = 0, last = -1; i <= COMP_CWORD; i++)); do
        if ((i == 0)) || [[ $rest == [[:space:]]* ]]; then
            starts[++last]=$i
        fi
        words[last]+=${COMP_WORDS[i]}
        rest=${rest#*"${COMP_WORDS[i]}"}
    done

    if [[ ${words[0]##*/} == luasamp-* ]]; then
        command=${words[0]##*luasamp-} i=1
    elif ((last > 1)); then
        command=${words[1]} i=2
    else
        _luasamp_offer '' "${words[1]}" -W "$(sed -n 's/||||.*||..*//p' <<<"$table") --help --version"
        return
    fi

    while IFS='|' read -r option letter name argument kind choices help; do
        [[ $option == "$command" ]] || continue
        [[ $letter$name ]] || operands=$kind
        for option in $letter $name; do
            [[ $argument ]] && kinds[$option]=$kind lists[$option]=$choices
        done
        [[ $help && $name ]] && offered+=("$name")
    done <<<"$table"

    # Leaves in `option` the one whose value is being typed.
    option=''
    for (( ; i < last; i++)); do
        if [[ $option ]]; then
            option=''
        elif ((has_options)) && [[ ${words[i]} == -- ]]; then
            has_options=0
        elif ((has_options)) && [[ ${words[i]} == -?* ]]; then
            [[ ${kinds[${words[i]}]-} ]] && option=${words[i]}
        elif [[ $operands == command ]]; then
            break
        fi
    done

    local text=${words[last]}
    if ((i == last && has_options)) && [[ ! $option && $text == --*=* ]]; then
        option=${text%%=*} text=${text#*=}
    fi
    if [[ $option ]]; then
        _luasamp_value "${kinds[$option]-}" "${lists[$option]-}" "$text"
    elif ((i == last && has_options)) && [[ $text == -* ]]; then
        _luasamp_offer '' "$text" -W "${offered[*]}"
    elif [[ $operands != command ]]; then
        _luasamp_value "$operands" '' "$text"
    elif declare -F _command_offset >/dev/null; then
        _command_offset "${starts[i]}" # bash-completion's
    else
        compopt -o default
        ((i < last)) || _luasamp_offer '' "$text" -c
    fi
}

complete -F _luasamp luasamp luasamp-inject
