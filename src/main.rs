//! The `agentflow` executable. All of the code is in the library crate; see `lib.rs`.

fn main() -> std::process::ExitCode {
    agentflow::run()
}
