//! Runs the `cfgzip` command as a user would.
#![cfg(unix)]

mod outputs;
mod transcripts;

use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_cfgzip");

/// An empty folder, with no network and none of the user's settings.
struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    fn command(&self, program: &str) -> Command {
        let folder = Path::new(PROGRAM).parent().unwrap().display();
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_clear().env("HOME", self.0.path());
        command.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
        command.env("HF_HUB_OFFLINE", "1").env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test");
            command.env(format!("GIT_{role}_EMAIL"), "test@example.org");
        }
        command
    }

    /// Standard output of a run that ends with `status`.
    fn run(&self, arguments: &[&str], status: i32) -> String {
        let Output { status: found, stdout, stderr } =
            self.command(PROGRAM).args(arguments).output().unwrap();
        assert_eq!(
            found.code(),
            Some(status),
            "{arguments:?}: {}",
            String::from_utf8_lossy(&stderr)
        );
        String::from_utf8(stdout).unwrap()
    }

    fn json(&self, arguments: &[&str], status: i32) -> serde_json::Value {
        serde_json::from_str(&self.run(arguments, status)).unwrap()
    }
}
