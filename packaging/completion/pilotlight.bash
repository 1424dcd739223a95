# Completion for bash. It asks the program for its commands and options, so it cannot drift.

_pilotlight() {
	local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices='' i

	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			declare -F _command_offset > /dev/null && _command_offset $((i + 1))
			return
		fi
	done

	if ((COMP_CWORD == 1)); then
		choices=$("$1" --help 2> /dev/null | sed -n 's/^  \([a-z]*\) .*/\1/p')
	elif [[ $word == -* ]]; then
		choices="--help $("$1" "${COMP_WORDS[1]}" --help 2> /dev/null |
			sed -nE 's/^  (-.,|   ) (--[a-z0-9-]+).*/\2/p')"
	elif [[ $previous == -p || $previous == --pid ]]; then
		choices=$(printf '%s\n' /proc/[0-9]* | cut -d/ -f3)
	elif [[ $previous == --run-as ]]; then
		choices=$(compgen -u)
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _pilotlight pilotlight
