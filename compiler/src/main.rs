//! The `cfgzip` command.

fn main() -> std::process::ExitCode {
    cfgzip::cli::main()
}
