fn main() -> std::process::ExitCode {
    pmlib_cli::main()
}
