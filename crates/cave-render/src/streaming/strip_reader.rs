//! Reads and decompresses array textures on a thread of its own.

use std::sync::{Arc, Weak, mpsc};

use crate::gpu_scene::{ArraySource, LoadedStrip};

const MAX_QUEUED_REQUESTS: usize = 32;
const MAX_QUEUED_MESSAGES: usize = 64;

/// The levels of one array. Dropping the caller's `Arc` cancels the read.
pub(super) struct ReadRequest {
    pub array_index: usize,
    pub first_level: u32,
}

pub(super) struct ReadMessage {
    pub request: Weak<ReadRequest>,
    /// It is absent after the request's last strip.
    pub strip: Option<LoadedStrip>,
}

/// It serves requests in order. Its thread ends when it is dropped.
pub(super) struct StripReader {
    requests: mpsc::SyncSender<Weak<ReadRequest>>,
    messages: mpsc::Receiver<ReadMessage>,
}

impl StripReader {
    pub fn new(sources: Arc<[ArraySource]>) -> Self {
        let (requests, request_receiver) = mpsc::sync_channel(MAX_QUEUED_REQUESTS);
        let (message_sender, messages) = mpsc::sync_channel(MAX_QUEUED_MESSAGES);
        let has_sources = !sources.is_empty();
        let serve_requests = move || {
            for request in request_receiver {
                serve_request(&sources, &request, &message_sender);
            }
        };
        let builder = std::thread::Builder::new().name("texture-reader".to_owned());
        if has_sources && let Err(error) = builder.spawn(serve_requests) {
            tracing::warn!("cannot create a thread, so textures are not loaded ahead: {error}");
        }
        Self { requests, messages }
    }

    /// Returns `None` if too many requests are queued.
    pub fn start_read(&self, request: ReadRequest) -> Option<Arc<ReadRequest>> {
        let request = Arc::new(request);
        self.requests.try_send(Arc::downgrade(&request)).ok()?;
        Some(request)
    }

    pub fn take_message(&self) -> Option<ReadMessage> {
        self.messages.try_recv().ok()
    }
}

fn serve_request(
    sources: &[ArraySource],
    request: &Weak<ReadRequest>,
    sender: &mpsc::SyncSender<ReadMessage>,
) {
    let read_strips = |request: Arc<ReadRequest>| {
        sources[request.array_index].read_strips(request.first_level).map(Some)
    };
    for strip in request.upgrade().into_iter().flat_map(read_strips).chain([None]) {
        let message = ReadMessage { request: request.clone(), strip };
        if request.strong_count() == 0 || sender.send(message).is_err() {
            return;
        }
    }
}
