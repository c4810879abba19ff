// A deny by the first policy is a deny; any other is an ask.
forbid (principal, action, resource) when { resource.deny.containsAny(principal.chain) };

permit (principal, action, resource)
when { resource.by_default || resource.allow.containsAny(principal.chain) }
unless { resource.ask.containsAny(principal.chain) };
