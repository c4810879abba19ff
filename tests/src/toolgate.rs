//! The `toolgate` executable again: Cargo builds for a test only its own package's executables.

fn main() -> std::process::ExitCode {
    toolgate_app::main()
}
