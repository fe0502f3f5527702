//! Work on a thread of its own, which can be given up. It knows no Python, so its tests link no interpreter.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

/// How soon an interruption is noticed.
const PATIENCE: Duration = Duration::from_millis(50);
/// As a main thread has.
const STACK_BYTES: usize = 8 << 20;

pub(crate) struct Worker<T> {
    result: Receiver<T>,
    cancelled: Arc<AtomicBool>,
}

/// Why work gave no result.
#[derive(Debug, PartialEq)]
pub(crate) enum Stop<E> {
    Interrupted(E),
    Panicked,
}

impl<T: Send + 'static> Worker<T> {
    /// `work` gets a flag that is set when it is given up. Work that does not watch it ends unobserved, which is harmless
    /// since it owns all that it touches.
    pub fn start(work: impl FnOnce(&AtomicBool) -> T + Send + 'static) -> io::Result<Self> {
        let cancelled = Arc::new(AtomicBool::new(false));
        let flag = cancelled.clone();
        let (sender, result) = mpsc::channel();
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || sender.send(work(&flag)).is_ok())?;
        Ok(Self { result, cancelled })
    }

    /// Gives the work up as soon as `poll` fails.
    pub fn wait<E>(self, poll: impl Fn() -> Result<(), E>) -> Result<T, Stop<E>> {
        loop {
            match self.result.recv_timeout(PATIENCE) {
                Ok(result) => return Ok(result),
                Err(RecvTimeoutError::Disconnected) => return Err(Stop::Panicked),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Err(cause) = poll() {
                self.cancelled.store(true, Ordering::Relaxed);
                return Err(Stop::Interrupted(cause));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finish(work: fn(&AtomicBool) -> i32) -> Result<i32, Stop<()>> {
        Worker::start(work).unwrap().wait(|| Ok(()))
    }

    #[test]
    fn a_panic_is_reported_and_later_work_still_runs() {
        assert_eq!(finish(|_| panic!("planted")), Err(Stop::Panicked));
        assert_eq!(finish(|_| 7), Ok(7));
    }

    #[test]
    fn interrupted_work_is_told_to_stop() {
        let (sender, stopped) = mpsc::channel();
        let work = move |cancelled: &AtomicBool| {
            while !cancelled.load(Ordering::Relaxed) {
                thread::yield_now();
            }
            sender.send(()).unwrap();
        };
        assert_eq!(Worker::start(work).unwrap().wait(|| Err("Ctrl-C")), Err(Stop::Interrupted("Ctrl-C")));
        assert_eq!(stopped.recv_timeout(Duration::from_secs(60)), Ok(()));
    }
}
