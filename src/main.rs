//! The `missions` command.

fn main() -> std::process::ExitCode {
    mission_runtime::cli::main()
}
