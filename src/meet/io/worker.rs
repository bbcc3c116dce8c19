//! A thread for work that blocks: looking up a name, or talking to the DHT or the router.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use mio::Waker;

use crate::meet::{News, Request};

/// A thread with more news than this waits for the loop.
const MAX_NEWS: usize = 64;

/// The event loop's handle to a thread. Dropping it tells the thread to stop.
pub(super) struct Worker {
    pub requests: SyncSender<Request>,
    pub news: Receiver<News>,
}

/// A thread's channels from and to the event loop.
pub(super) struct Channels {
    pub requests: Receiver<Request>,
    news: SyncSender<News>,
    waker: Arc<Waker>,
}

impl Worker {
    pub fn start(
        name: &str,
        waker: &Arc<Waker>,
        work: impl FnOnce(Channels) + Send + 'static,
    ) -> io::Result<Self> {
        let (request_sender, requests) = sync_channel(1);
        let (news_sender, news) = sync_channel(MAX_NEWS);
        let channels = Channels { requests, news: news_sender, waker: waker.clone() };
        std::thread::Builder::new().name(name.into()).spawn(|| work(channels))?;
        Ok(Self { requests: request_sender, news })
    }
}

impl Channels {
    pub fn report(&self, news: News) {
        if self.news.send(news).is_ok() {
            self.waker.wake().ok();
        }
    }

    /// Sleeps, but not past a request. Returns false if the event loop has gone.
    pub fn sleep(&self, time: Duration) -> bool {
        self.requests.recv_timeout(time) != Err(RecvTimeoutError::Disconnected)
    }
}
