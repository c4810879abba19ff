//! The process that does nothing.

fn main() {}
