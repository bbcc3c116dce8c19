fn main() -> std::process::ExitCode {
    t3::app::cli::main()
}
