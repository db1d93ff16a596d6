//! Hands this process's stored letters to its consumers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::channel::mpsc as names;
use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc};

use crate::lease::Lessor;
use crate::{Delivery, Lease};

const REDELIVERY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Stored {
    pub id: u64,
    pub queue: String,
    pub body: Bytes,
}

#[derive(Default)]
pub struct Queues {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queues: HashMap<String, Queue>,
    leased: HashMap<u64, Stored>,
    watchers: Vec<names::UnboundedSender<String>>,
}

struct Queue {
    entrance: mpsc::UnboundedSender<Stored>,
    exit: Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<Stored>>>,
}

impl State {
    fn queue(&mut self, name: &str) -> &Queue {
        self.queues.entry(name.to_owned()).or_insert_with(|| {
            self.watchers.retain(|watcher| watcher.unbounded_send(name.to_owned()).is_ok());
            let (entrance, exit) = mpsc::unbounded_channel();
            Queue { entrance, exit: Arc::new(exit.into()) }
        })
    }
}

impl Queues {
    pub fn deliver(&self, letters: Vec<Stored>) {
        for letter in letters {
            let _ = self.state.lock().queue(&letter.queue).entrance.send(letter);
        }
    }

    pub fn settle(&self, id: u64) {
        self.state.lock().leased.remove(&id);
    }

    pub fn consume(self: &Arc<Self>, queue: &str, slots: usize) -> BoxStream<'static, Delivery> {
        let exit = self.state.lock().queue(queue).exit.clone();
        stream::unfold((self.clone(), exit, Arc::new(Semaphore::new(slots))), |(queues, exit, slots)| async {
            let slot = slots.clone().acquire_owned().await.ok()?;
            let letter = exit.lock().await.recv().await?;
            let delivery = Delivery { body: letter.body.clone(), lease: Lease::new(letter.id, queues.clone(), slot) };
            queues.state.lock().leased.insert(letter.id, letter);
            Some((delivery, (queues, exit, slots)))
        })
        .boxed()
    }

    pub fn names(&self) -> BoxStream<'static, String> {
        let (watcher, later) = names::unbounded();
        let mut state = self.state.lock();
        state.watchers.push(watcher);
        stream::iter(state.queues.keys().cloned().collect::<Vec<_>>()).chain(later).boxed()
    }
}

impl Lessor for Queues {
    fn give_back(&self, id: u64, at_once: bool) {
        let mut state = self.state.lock();
        let Some(letter) = state.leased.remove(&id) else { return };
        let entrance = state.queue(&letter.queue).entrance.clone();
        drop(state);
        if at_once {
            let _ = entrance.send(letter);
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                tokio::time::sleep(REDELIVERY_PAUSE).await;
                let _ = entrance.send(letter);
            });
        }
    }
}
