//! The state that the HTTP handlers share, and the cache of RPC results.

use std::sync::Arc;
use std::time::Duration;

use cave_room::config::Config;
use tokio::sync::{Mutex, Semaphore, watch};

use crate::control::RoomSummary;
use crate::net::ClusterClient;
use crate::platform::clock;

const SUMMARY_TTL: Duration = Duration::from_millis(300);
const THUMBNAILS_TTL: Duration = Duration::from_millis(800);
/// The RPC connections are closed when no request has needed the summary for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct ConsoleState {
    pub client: ClusterClient,
    /// The config as it was last saved.
    pub config: watch::Receiver<Config>,
    /// The JSON body of `GET /api/thumbnails`.
    pub thumbnails: TtlCache<String>,
    /// Has one permit, so that one upload is received at a time.
    pub upload_semaphore: Arc<Semaphore>,
    summary: TtlCache<RoomSummary>,
}

impl ConsoleState {
    pub fn new(client: &ClusterClient, config: watch::Receiver<Config>) -> Self {
        Self {
            client: client.with_persistent_connections(),
            config,
            thumbnails: TtlCache::new(THUMBNAILS_TTL),
            upload_semaphore: Arc::new(Semaphore::new(1)),
            summary: TtlCache::new(SUMMARY_TTL),
        }
    }

    /// Returns a summary that is at most `SUMMARY_TTL` old.
    pub async fn get_summary(&self) -> Arc<RoomSummary> {
        let compute = async {
            let results = self.client.query_all_nodes().await;
            RoomSummary::new(&self.config.borrow(), &results)
        };
        self.summary.get_or_compute(compute).await
    }

    pub fn invalidate_summary(&self) {
        self.summary.evict_if_older_than(Duration::ZERO);
    }

    pub fn disconnect_if_idle(&self) {
        let was_evicted = self.summary.evict_if_older_than(IDLE_TIMEOUT);
        if was_evicted {
            self.client.close_connections();
        }
    }
}

/// One cached value with a time to live. All HTTP clients share it, so that the load on the nodes
/// does not grow with their number.
pub struct TtlCache<T> {
    ttl: Duration,
    entry: Mutex<Option<CacheEntry<T>>>,
}

struct CacheEntry<T> {
    value: Arc<T>,
    computed_at: Duration,
}

impl<T> TtlCache<T> {
    fn new(ttl: Duration) -> Self {
        Self { ttl, entry: Mutex::new(None) }
    }

    /// Returns the cached value, or awaits `compute` if it has expired. Concurrent callers wait for
    /// the same computation.
    pub async fn get_or_compute(&self, compute: impl Future<Output = T>) -> Arc<T> {
        let mut entry = self.entry.lock().await;
        if let Some(entry) = &*entry
            && clock::now() < entry.computed_at + self.ttl
        {
            return entry.value.clone();
        }
        let value = Arc::new(compute.await);
        *entry = Some(CacheEntry { value: value.clone(), computed_at: clock::now() });
        value
    }

    /// Returns whether a value was evicted. It has no effect while a value is being computed.
    fn evict_if_older_than(&self, age: Duration) -> bool {
        let Ok(mut entry) = self.entry.try_lock() else { return false };
        entry.take_if(|entry| clock::now() >= entry.computed_at + age).is_some()
    }
}
