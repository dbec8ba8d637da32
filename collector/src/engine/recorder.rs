//! The slow work that follows a poll: adding to the history, storing checkpoints, incidents and crash reports, and
//! removing ended segments.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender, SyncSender, TryRecvError},
    },
    thread::Builder,
    time::{Duration, Instant},
};

use super::{
    incident_writer::{IncidentThread, IncidentWriter, LAST_WRITE_TIMEOUT},
    poller::{EndedProcess, Poller},
};
use crate::{
    incident::{Archive, Checkpoint, CheckpointWriter, CrashStore, EventSender, SharedHistory, Tracker},
    report::{Report, UnixTime},
    source::remove_segment,
};

/// The most ended processes that wait for their files to be dealt with. All of a host's processes may end at once.
const MAX_WAITING_ENDINGS: usize = 10_000;
/// How long the news of a crash is held back for its report to be stored, so that whoever hears of it finds the report.
const HOLD_NEWS_FOR: Duration = Duration::from_millis(500);

/// Does the work on the caller's thread.
#[derive(Debug, Default)]
pub(super) struct Recorder {
    pub(super) history: SharedHistory,
    /// `None` leaves the folder as it is.
    crashes: Option<CrashStore>,
    checkpoints: Option<CheckpointWriter>,
    incidents: Option<IncidentWriter>,
    /// The second, of Unix time, that the history last got a report for.
    recorded: u32,
}

impl Recorder {
    pub(super) fn new(crashes: Option<CrashStore>) -> Self {
        Self { crashes, ..Self::default() }
    }

    /// Also leaves checkpoints in the folder of the segments, unless it is to leave that as it is.
    pub(super) fn with_checkpoints(self, dir: PathBuf) -> Self {
        Self { checkpoints: self.crashes.as_ref().map(|_| CheckpointWriter::new(dir)), ..self }
    }

    /// Has the poller go on from the stored crashes and incidents, and writes its incidents to the archive.
    pub(super) fn keep_incidents(&mut self, poller: &mut Poller, archive: Archive, events: Option<EventSender>) {
        self.crashes.iter().for_each(|crashes| poller.recall_dead(crashes));
        self.incidents = Some(IncidentWriter::new(archive.clone()));
        poller.tracker = Some(Tracker::new(archive, events));
    }

    pub(super) fn save_checkpoint(&mut self, poller: &Poller) {
        self.checkpoints.iter_mut().for_each(|writer| writer.save(poller.checkpoint()));
    }

    pub(super) fn record(&mut self, poller: &mut Poller) {
        if poller.ended.iter().any(|ended| ended.crash.is_some()) {
            // The count is saved while the segment is still there to be counted again.
            self.save_checkpoint(poller);
        }
        poller.ended.drain(..).for_each(|ended| finish(&ended, self.crashes.as_ref(), &self.history));
        if let Some(second) = self.new_second() {
            self.history.lock().record(&poller.report(), second);
            self.save_checkpoint(poller);
        }
        self.incidents.iter_mut().for_each(|writer| writer.write(&self.history));
    }

    fn new_second(&mut self) -> Option<u32> {
        let second = (UnixTime::now().millis() / 1000) as u32;
        (std::mem::replace(&mut self.recorded, second) != second).then_some(second)
    }

    /// The history and the files each get a thread, so that a disk which hangs does not stop the charts.
    pub(super) fn in_background(mut self) -> std::io::Result<BackgroundRecorder> {
        let ((reports, new_reports), history) = (mpsc::sync_channel::<EachSecond>(1), self.history.clone());
        let mut checkpoints = self.checkpoints.clone();
        Builder::new().name("actorscope-history".into()).spawn(move || {
            for (report, second, checkpoint) in new_reports {
                checkpoints.iter_mut().zip(checkpoint).for_each(|(writer, checkpoint)| writer.save(checkpoint));
                history.lock().record(&report, second);
            }
        })?;
        let (endings, new_endings) = mpsc::channel::<WaitingEnding>();
        if let Some(crashes) = self.crashes.clone() {
            let history = self.history.clone();
            Builder::new().name("actorscope-files".into()).spawn(move || {
                new_endings.iter().for_each(|waiting| finish(&waiting.ended, Some(&crashes), &history));
            })?;
        }
        let incidents =
            self.incidents.take().map(|writer| IncidentThread::start(writer, self.history.clone())).transpose()?;
        Ok(BackgroundRecorder { recorder: self, reports, endings, incidents, waiting: Arc::new(()), unfinished: None })
    }
}

fn finish(ended: &EndedProcess, crashes: Option<&CrashStore>, history: &SharedHistory) {
    let (Some(crashes), file) = (crashes, ended.segment_file.as_deref()) else { return };
    ended.crash.iter().for_each(|report| crashes.record(report, history, file));
    // The segment goes only now, so that `dump` finds the one or the other at every moment.
    file.into_iter().for_each(remove_segment);
}

/// A report, its second of Unix time, and the checkpoint that goes with it.
type EachSecond = (Report, u32, Option<Checkpoint>);

/// An ended process on its way to the thread that deals with files. Dropping it says that this is done.
struct WaitingEnding {
    ended: EndedProcess,
    _counted: Arc<()>,
    _unfinished: Sender<()>,
}

/// Hands the work to other threads, and never waits for them until it is dropped.
pub(super) struct BackgroundRecorder {
    recorder: Recorder,
    reports: SyncSender<EachSecond>,
    endings: Sender<WaitingEnding>,
    incidents: Option<IncidentThread>,
    /// Each waiting ending holds a clone, so the reference count says how many there are.
    waiting: Arc<()>,
    /// A channel that closes when the last ending is done, and since when some have been waiting.
    unfinished: Option<(Receiver<()>, Instant)>,
}

impl BackgroundRecorder {
    pub(super) fn record(&mut self, poller: &mut Poller) {
        self.incidents.iter().for_each(IncidentThread::wake_if_needed);
        if poller.ended.iter().any(|ended| ended.crash.is_some()) {
            // The next checkpoint, which has the count, goes now.
            self.recorder.recorded = 0;
        }
        for ended in poller.ended.drain(..) {
            if Arc::strong_count(&self.waiting) > MAX_WAITING_ENDINGS {
                let file = ended.segment_file.unwrap_or_default();
                let next_step = "check the file system of crashes.dir; `actorscope dump` reads the segment";
                tracing::warn!(
                    file = &*file.to_string_lossy(),
                    next_step,
                    "an ended process's segment is left as it is"
                );
                continue;
            }
            let (_unfinished, finished) = mpsc::channel();
            if self.endings.send(WaitingEnding { ended, _counted: self.waiting.clone(), _unfinished }).is_ok() {
                let since = self.unfinished.take().map_or_else(Instant::now, |(_, since)| since);
                self.unfinished = Some((finished, since));
            }
        }
        if let Some(second) = self.recorder.new_second() {
            // While the history is busy, the charts miss a point.
            let checkpoint = self.recorder.checkpoints.as_ref().map(|_| poller.checkpoint());
            let _ = self.reports.try_send((poller.report(), second, checkpoint));
        }
    }

    /// Saves the last checkpoint of a collector that is stopping, on this thread.
    pub(super) fn save_checkpoint(&mut self, poller: &Poller) {
        self.recorder.save_checkpoint(poller);
    }

    /// Whether the next report should wait a moment, for the files of a process that has ended.
    pub(super) fn holds_back_news(&mut self) -> bool {
        self.unfinished.take_if(|(finished, _)| finished.try_recv() == Err(TryRecvError::Disconnected));
        self.unfinished.as_ref().is_some_and(|(_, since)| since.elapsed() < HOLD_NEWS_FOR)
    }
}

impl Drop for BackgroundRecorder {
    fn drop(&mut self) {
        self.unfinished.iter().for_each(|(finished, _)| _ = finished.recv_timeout(LAST_WRITE_TIMEOUT));
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use actorscope::{ObservabilityHub, read::find_segments};

    use super::*;
    use crate::{Config, engine::service::Service, report::Status};

    #[tokio::test]
    async fn polling_goes_on_while_the_history_and_a_crash_report_are_held_up() {
        let [dir, elsewhere] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let config = Config::builder().dir(dir.path()).set("mailbox_metrics_poll_interval", "10ms").build().unwrap();
        let (crashes, _live) =
            (config.crash_store(), ObservabilityHub::builder("live").dir(dir.path()).build().unwrap());
        let recorder = Recorder::new(Some(crashes.clone()));
        let history = recorder.history.clone();
        let poller = Poller::new(config.source, config.aggregate, config.alerts, None);
        let mut service = Service::start(poller, recorder, Duration::MAX).unwrap();

        // A crash report needs the history too, so this lock stands for a slow reader and for a slow disk.
        let ((locked, is_locked), (unlock, is_unlocked)) = (mpsc::channel(), mpsc::channel::<()>());
        std::thread::spawn(move || (history.lock(), locked.send(()), is_unlocked.recv()).2);
        is_locked.recv().unwrap();
        // A copy of a live segment has no lock and no exit mark, as a crashed process's has not.
        let _original = ObservabilityHub::builder("dead").dir(elsewhere.path()).build().unwrap();
        fs::copy(&find_segments(elsewhere.path()).unwrap()[0], elsewhere.path().join("copy")).unwrap();
        fs::rename(elsewhere.path().join("copy"), dir.path().join("dead.seg")).unwrap();

        let mut until = async |holds: &dyn Fn(&Report) -> bool| {
            let found = tokio::time::timeout(Duration::from_secs(60), service.reports.wait_for(|it| holds(it))).await;
            found.unwrap().unwrap().health.polls_total
        };
        let polls = until(&|report| report.processes.iter().any(|it| it.status == Status::Crashed)).await;
        until(&|report| report.health.polls_total > polls + 2).await;
        assert!(crashes.list().is_err() && dir.path().join("dead.seg").exists());

        drop(unlock);
        until(&|_| !dir.path().join("dead.seg").exists()).await;
        assert_eq!(crashes.list().unwrap().len(), 1);
    }

    #[test]
    fn every_segment_is_removed_when_a_whole_host_ends_at_once() {
        let dir = tempfile::tempdir().unwrap();
        let config = Config::builder().dir(dir.path()).build().unwrap();
        let recorder = Recorder::new(Some(config.crash_store()));
        let history = recorder.history.clone();
        let mut recorder = recorder.in_background().unwrap();
        let mut poller = Poller::new(config.source, config.aggregate, config.alerts, None);
        let _crashed = ObservabilityHub::builder("shop").dir(dir.path()).build().unwrap();
        poller.poll_all();

        // The first one's crash report needs the history, so all the others queue up behind it.
        let held = history.lock();
        poller.ended.push(EndedProcess { segment_file: None, crash: Some(poller.report()) });
        let files = Vec::from_iter((0..1000).map(|nth| dir.path().join(format!("{nth}.ended"))));
        for file in &files {
            fs::write(file, "").unwrap();
            poller.ended.push(EndedProcess { segment_file: Some(file.clone()), crash: None });
        }
        recorder.record(&mut poller);
        drop(held);
        let (finished, _) = recorder.unfinished.take().unwrap();
        assert!(finished.recv().is_err());
        assert_eq!(files.iter().filter(|file| file.exists()).count(), 0);
    }
}
