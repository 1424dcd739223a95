# Turns "pilotlight COMMAND --help" into other forms, so that they cannot drift from the options.
#   form=man    the body of the command's manual page
#   form=keys   the keys, for pilotlight.conf(5)
#   form=conf   the keys as comments; `defaults` is the output of --print-config

function roff(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	return "\\&" text
}

function print_heading(title) {
	if (form == "conf")
		printf "\n### %s\n", title
	else
		print ".SS " roff(title)
}

function print_option(help, initial) {
	if (form == "man") {
		printf ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff(letter "--" name), roff(value), roff(help)
	} else if (form == "keys") {
		printf ".TP\n\\fB%s\\fR = \\fI%s\\fR\n%s\n", roff(name), value ? roff(value) : "BOOLEAN",
			roff(help)
	} else {
		initial = value ? default_of[name] : "false"
		if (value && initial != "")
			sub(/ \([^(]*\)$/, "", help)
		printf "\n# %s%s\n#%s =%s\n", value ? value ": " : "", help, name,
			initial == "" ? "" : " " initial
	}
}

BEGIN {
	HELP_COLUMN = 31
	count = split(ENVIRON["defaults"], lines, "\n")
	for (i = 1; i <= count; i++)
		if (split(lines[i], words, " ") > 2)
			default_of[words[1]] = words[3]
}

NR == 1 {
	command = $3
	usage = substr($0, length("Usage: pilotlight " command " ") + 1)
	next
}

NR == 2 {
	if (form == "man")
		printf ".SH NAME\npilotlight\\-%s \\- %s\n.SH SYNOPSIS\n.B pilotlight %s\n%s\n.SH OPTIONS\n",
			command, roff(tolower(substr($0, 1, 1)) substr($0, 2, length($0) - 2)), command,
			roff(usage)
	next
}

/^Configuration/ && form != "man" { exit }

/^[^ ]/ { print_heading(substr($0, 1, length($0) - 1)) }

# A long option leaves no room for its help, which then has the next line.
/^  (-.,|   ) --/ {
	letter = /^  -/ ? $1 " " : ""
	split(substr($0, 9), words, / /)
	name = words[1]
	value = words[2]
	if (length("      --" name " " value) >= HELP_COLUMN - 1)
		getline
	print_option(substr($0, HELP_COLUMN))
}
