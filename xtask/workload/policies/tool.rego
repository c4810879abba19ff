package bench

said := {data.rules[input.tool][scope] | some scope in input.chain}

verdict := "deny" if {
	said.deny
} else := "ask" if {
	said.ask
} else := "allow" if {
	said.allow
} else := data.defaults[input.tool]
