//! A child process whose output is kept, and which cannot outlive its test.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, test_kill_process, waitpid};

use crate::wait_until;

/// A running program. Dropping it kills it, and prints its output if the test is failing.
#[derive(Debug)]
pub struct Process {
    command: String,
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Process {
    /// Starts a program with pipes for all three streams.
    pub fn spawn(command: &mut Command) -> Self {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let (stdout, stderr) = (Capture::of(child.stdout.take().unwrap()), Capture::of(child.stderr.take().unwrap()));
        Self { command: format!("{command:?}"), child, stdout, stderr }
    }

    /// The whole lines of standard output so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// The whole lines of standard error so far.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Writes to standard input.
    pub fn write(&mut self, text: &str) {
        let stdin = self.child.stdin.as_mut().expect("standard input is open");
        stdin.write_all(text.as_bytes()).expect("the process reads its standard input");
    }

    /// The operating system's id of it.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its resident memory in KiB, less files and segments, and the number of its open descriptors.
    pub fn footprint(&self) -> (u64, usize) {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", self.id())).unwrap().count();
        (line.split_whitespace().next().unwrap().parse().unwrap(), descriptors)
    }

    /// Whether it has yet to end.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Sends a signal.
    pub fn signal(&mut self, signal: Signal) {
        kill_process(self.live_pid(), signal).unwrap();
    }

    /// Sends a signal to the process group that it leads, as a terminal does for Ctrl-C.
    pub fn signal_group(&mut self, signal: Signal) {
        kill_process_group(self.live_pid(), signal).unwrap();
    }

    /// Sends SIGSTOP, and waits until it has taken hold.
    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
        let (_, status) = waitpid(Some(Pid::from_child(&self.child)), WaitOptions::UNTRACED).unwrap().unwrap();
        assert!(status.stopped(), "it ended rather than stopped: {status:?}");
    }

    /// Sends SIGKILL, and waits until it is dead. Its children are left alone.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        wait_until("a killed process to end", || !self.is_running());
    }

    /// Closes standard input, and waits for the end of the process and of its output.
    #[track_caller]
    pub fn finish(&mut self) -> ExitStatus {
        self.child.stdin = None;
        wait_until("a process to end", || !self.is_running());
        wait_until("its children to close its output", || self.is_output_closed());
        self.child.wait().unwrap()
    }

    /// Waits for its end, which must be a success, and returns its standard output.
    #[track_caller]
    pub fn output(mut self) -> String {
        let status = self.finish();
        assert!(status.success(), "{} ended with {status}", self.command);
        self.stdout()
    }

    pub(crate) fn is_output_closed(&self) -> bool {
        self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
    }

    /// The id of the child, which must still be running: once it has been reaped, another process may get its id.
    fn live_pid(&mut self) -> Pid {
        assert!(self.is_running(), "the process has already ended");
        Pid::from_child(&self.child)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let ended = self.child.try_wait();
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("--- {}\nended: {ended:?}\nstdout:\n{}stderr:\n{}", self.command, self.stdout(), self.stderr());
        }
    }
}

/// Whether a process that is not the test's own child has ended. An orphan stays a zombie where nothing reaps it.
pub fn has_ended(id: i32) -> bool {
    let is_zombie = std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    is_zombie || test_kill_process(Pid::from_raw(id).expect("a process id")).is_err()
}

#[derive(Debug)]
struct Capture {
    text: Arc<Mutex<String>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(pipe: impl Read + Send + 'static) -> Self {
        let text = Arc::<Mutex<String>>::default();
        let shared = text.clone();
        let reader = thread::spawn(move || {
            for line in BufReader::new(pipe).split(b'\n').map_while(Result::ok) {
                shared.lock().unwrap().extend([&String::from_utf8_lossy(&line), "\n"]);
            }
        });
        Self { text, reader }
    }

    fn text(&self) -> String {
        self.text.lock().unwrap().clone()
    }
}
