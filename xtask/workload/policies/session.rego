package bench

said(access) := {tool | some scope in input.chain; some tool in data.lists[access][scope]}

deny := said("deny")

ask := said("ask") - deny

restricted := deny | ask

# A reader of the lists must not run a shell under a restriction that crosses into it.
crossed := {tool | some tool, others in data.crossings; some other in others; restricted[other]}

policy := {
	"allow": ((said("allow") | {tool | some tool in data.allowed_by_default}) - restricted) - crossed,
	"ask": ask,
	"deny": deny,
	"promote": [],
	"tools": {tool | some tool in data.catalogue} - deny,
	"status": "resolved",
}

issued := floor(time.now_ns() / 1000000000)

claims := {
	"iss": "toolgate",
	"aud": "toolgate-agent",
	"sub": "admin",
	"iat": issued,
	"exp": issued + 900,
	"jti": uuid.rfc4122("jti"),
	"tool_access_policies": json.marshal(policy),
}

session := {"policy": policy, "token": io.jwt.encode_sign({"alg": "ES256", "typ": "JWT"}, claims, data.key)}
