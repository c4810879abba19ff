//! The `toolgate-hook` executable again, for the same reason as `toolgate.rs`.

fn main() -> std::process::ExitCode {
    toolgate_hook::main()
}
