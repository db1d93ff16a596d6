//! Messages that may be lost, between the roles of one process.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::Stream;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use tokio::sync::mpsc;

/// A listener that falls this far behind loses messages.
const BACKLOG: usize = 65_536;

type Listeners<T> = Arc<Mutex<HashMap<String, Vec<mpsc::Sender<T>>>>>;

pub struct Topics<T>(Listeners<T>);

impl<T> Default for Topics<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Send + 'static> Topics<T> {
    pub fn subscribe(&self, topic: &str) -> BoxStream<'static, T> {
        let (listener, messages) = mpsc::channel(BACKLOG);
        self.0.lock().entry(topic.to_owned()).or_default().push(listener);
        Box::pin(Subscription { topic: topic.to_owned(), messages, listeners: self.0.clone() })
    }

    pub fn tell_one(&self, topic: &str, message: T) {
        if let Some(listener) = self.0.lock().get(topic).and_then(|listeners| listeners.first()) {
            let _ = listener.try_send(message);
        }
    }

    pub fn tell_all(&self, topic: &str, message: &T)
    where
        T: Clone,
    {
        for listener in self.0.lock().get(topic).into_iter().flatten() {
            let _ = listener.try_send(message.clone());
        }
    }
}

struct Subscription<T> {
    topic: String,
    messages: mpsc::Receiver<T>,
    listeners: Listeners<T>,
}

impl<T> Stream for Subscription<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        self.messages.poll_recv(context)
    }
}

impl<T> Drop for Subscription<T> {
    fn drop(&mut self) {
        self.messages.close();
        let mut topics = self.listeners.lock();
        if let Some(listeners) = topics.get_mut(&self.topic) {
            listeners.retain(|listener| !listener.is_closed());
            if listeners.is_empty() {
                topics.remove(&self.topic);
            }
        }
    }
}
