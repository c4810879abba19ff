fn main() -> std::process::ExitCode {
    toolgate_hook::main()
}
