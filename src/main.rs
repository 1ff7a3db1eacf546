fn main() -> std::process::ExitCode {
    agentflow::run()
}
