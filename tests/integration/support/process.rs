//! Child processes that never outlive their test, and whose output is shown when it fails.

use std::fs;
use std::io::{Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::eventually_some;

/// Runs a command to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Exit {
    Process::spawn(command).wait()
}

#[track_caller]
pub fn run_with_input(command: &mut Command, input: &[u8]) -> Exit {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    file.rewind().unwrap();
    Process::spawn_reading(command, file.into()).wait()
}

#[derive(Debug)]
pub struct Exit {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Exit {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status.success(), "{}: {}{}", self.status, self.stderr, self.stdout);
        self.stdout
    }

    #[track_caller]
    pub fn assert_fails(self, reason: &str) {
        assert!(!self.status.success() && self.stderr.contains(reason), "{self:?}");
    }
}

pub struct Process {
    child: Child,
    description: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_reading(command, Stdio::null())
    }

    pub fn spawn_reading(command: &mut Command, stdin: Stdio) -> Self {
        Self::spawn_between(command, stdin, None)
    }

    /// With a `redirected` output, [`Self::stdout`] stays empty.
    pub fn spawn_between(command: &mut Command, stdin: Stdio, redirected: Option<fs::File>) -> Self {
        let description = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let output = redirected.unwrap_or_else(|| stdout.reopen().unwrap());
        command.stdin(stdin).stdout(output).stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("could not start {description}: {error}"));
        Self { child, description, stdout, stderr }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        assert!(self.is_running(), "{} ended: {}", self.description, self.stderr());
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        self.assert_running();
        kill_process(self.pid(), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&mut self) -> Exit {
        let status = eventually_some(&format!("{} ends", self.description), || self.child.try_wait().unwrap());
        Exit { status, stdout: self.stdout(), stderr: self.stderr() }
    }

    /// This process and its descendants, parents first.
    pub fn family(&self) -> Vec<Pid> {
        let all: Vec<_> = fs::read_dir("/proc").unwrap().filter_map(|entry| pid_and_parent(&entry.ok()?)).collect();
        let mut family = vec![self.pid()];
        let mut visited = 0;
        while let Some(&member) = family.get(visited) {
            family.extend(all.iter().filter(|(_, parent)| *parent == member).map(|(pid, _)| pid));
            visited += 1;
        }
        family
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_running() {
            for pid in self.family() {
                kill_process(pid, Signal::KILL).ok();
            }
            self.child.wait().ok();
        }
        // The test runner shows this only if the test fails, which it may yet do.
        let stderr = self.stderr();
        let lines: Vec<_> = stderr.lines().collect();
        if !lines.is_empty() {
            eprintln!("--- {}\n{}", self.description, lines[lines.len().saturating_sub(200)..].join("\n"));
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

fn pid_and_parent(entry: &fs::DirEntry) -> Option<(Pid, Pid)> {
    let pid = entry.file_name().to_str()?.parse().ok()?;
    let status = fs::read_to_string(entry.path().join("status")).ok()?;
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?;
    Some((Pid::from_raw(pid)?, Pid::from_raw(parent)?))
}
