// A deny by the first policy is a deny; any other is an ask.
forbid (principal, action, resource)
when {
  (resource has deny && context.flags.contains(resource.deny)) ||
  principal.folders.containsAny(context.folders)
};

permit (principal, action, resource) when { resource has flags && resource.flags.containsAll(context.flags) };
