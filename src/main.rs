fn main() -> std::process::ExitCode {
    t3::cli::main()
}
