package bench

denied if {
	flag := data.deny[input.command]
	flag in input.flags
}

denied if {
	some folder in input.folders
	data.folders[folder]
}

# Not with `every`, for which regorus's virtual machine gives other answers.
has_unknown_flag if {
	some flag in input.flags
	not data.allow[input.command][flag]
}

allowed if {
	data.allow[input.command]
	not has_unknown_flag
}

default verdict := "ask"

verdict := "deny" if {
	denied
} else := "allow" if {
	allowed
}
