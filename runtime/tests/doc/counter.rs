// The set-up that the doc examples share. Each includes this file in a hidden line.

pub use std::time::Duration;

pub use actorscope_runtime::*;

pub struct Counter(pub u64);

pub enum Command {
    Add(u64),
    Get(ReplyTo<u64>),
    Fail,
}

impl Actor for Counter {
    type Message = Command;

    async fn handle(&mut self, command: Command, _: &mut Context<Self>) -> Result<(), Failure> {
        match command {
            Command::Add(amount) => self.0 += amount,
            Command::Get(reply) => reply.send(self.0),
            Command::Fail => return Err(Failure::new("told to fail")),
        }
        Ok(())
    }
}

/// A system on a clock that skips every wait, so that no example depends on real time.
pub fn test_system() -> (TestRuntime, ActorSystem) {
    let runtime = TestRuntime::new();
    let system = ActorSystem::builder().build_on(runtime.handle());
    (runtime, system)
}
