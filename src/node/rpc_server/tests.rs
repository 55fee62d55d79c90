//! Tests which scenes and files an authenticated client can read, over a loopback connection.

use std::net::UdpSocket;
use std::path::Path;

use cave_cluster::app::Viewer;
use cave_cluster::frame_lock::MembershipStatus;
use cave_room::config::Config;
use cave_scene::{ContentId, FileCache, PlacedScene, SceneId};
use cave_test_support::configs::BOX_ROOM;
use cave_test_support::directory::TestDirectory;

use super::*;
use crate::net::{ClusterClient, PeerConnections};
use crate::node::channels::NodeChannels;

const ACTIVE_MODEL: &str = "v 0 1 -2\nv 1 1 -2\nv 0 2 -2\nf 1 2 3";
const PREVIOUS_MODEL: &str = "v 0 1 -3\nv 1 1 -3\nv 0 2 -3\nf 1 2 3";
/// The contents of a file that is in the server's cache, but in no scene.
const UNRELATED_FILE: &str = "unrelated";
const TEST_TIMEOUT: Duration = Duration::from_secs(60);

/// A client's connection to a leader whose store has the room's active and previous scenes.
struct Fixture {
    client: ClusterClient,
    connection: RpcConnection,
    active_scene: SceneId,
    previous_scene: SceneId,
}

impl Fixture {
    async fn read_file(&self, scene: SceneId, text: &str) -> Result<String, RpcError> {
        let content = ContentId::from_bytes(text.as_bytes());
        let mut stream = self.connection.open_file(scene, content, 0).await?;
        Ok(String::from_utf8(stream.read_to_end(1000).await.unwrap()).unwrap())
    }
}

fn store_model(store: &SceneStore, config: &Config, path: &Path) -> SceneId {
    let mut config = config.clone();
    config.scene.file = Some(path.to_owned());
    let scene = PlacedScene::load(&config, &|_| {}).unwrap();
    let descriptor = scene.to_descriptor(&config);
    let id = descriptor.compute_id();
    store.insert(descriptor, scene.paths, None);
    id
}

/// Starts a server, connects to it, and runs `test` within [`TEST_TIMEOUT`].
fn run_with_server(test: impl AsyncFnOnce(Fixture)) {
    let directory = TestDirectory::empty();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    let config_text = format!("{BOX_ROOM}[walls.front]\naddress = '{address}'");
    let config = Config::parse(&config_text, &directory.path("cave.toml")).unwrap();
    let store = SceneStore::new(FileCache::new(directory.root().to_owned(), 1000));
    let unrelated = ContentId::from_bytes(UNRELATED_FILE.as_bytes());
    std::fs::write(store.cache.content_path(unrelated), UNRELATED_FILE).unwrap();
    let previous_scene = store_model(&store, &config, &directory.write("a.obj", PREVIOUS_MODEL));
    let active_scene = store_model(&store, &config, &directory.write("b.obj", ACTIVE_MODEL));

    let channels = NodeChannels::new(&config);
    channels.network.cluster.send_modify(|cluster| {
        cluster.scene_state = Some(SceneState { scene: active_scene, ..SceneState::default() });
        cluster.membership = Some(MembershipStatus::default());
    });
    let credentials = Credentials::load(&config).unwrap();
    let handshake = Handshake::for_node(&config, "front", String::new());
    let server = Arc::new(RpcServer {
        credentials: credentials.clone(),
        handshake: handshake.clone(),
        app: DynApp::new::<Viewer>(),
        node_names: vec!["front".into()],
        store: Arc::new(store),
        readers: channels.readers,
        senders: channels.senders,
        shutdown: CancellationToken::new(),
        limits: ConcurrencyLimits::default(),
        load_announced: Default::default(),
        thumbnail_cache: Mutex::default(),
    });
    create_runtime().unwrap().block_on(async {
        let nodes = config.cluster.nodes.clone();
        let accept_rpc = move |incoming| server.accept_client(incoming);
        PeerConnections::start(socket, nodes, credentials, handshake, accept_rpc).unwrap();
        let client = ClusterClient::new(&config).unwrap();
        let connection = client.connect_to_leader().await.unwrap();
        let fixture = Fixture { client, connection, active_scene, previous_scene };
        timeout(TEST_TIMEOUT, test(fixture)).await.unwrap();
    });
}

#[test]
fn client_reads_descriptor_and_file_of_active_scene() {
    run_with_server(async |fixture| {
        let scene = fixture.active_scene;
        assert_eq!(fixture.connection.fetch_descriptor(scene).await.unwrap().compute_id(), scene);
        assert_eq!(fixture.read_file(scene, ACTIVE_MODEL).await.as_deref(), Ok(ACTIVE_MODEL));
    });
}

#[test]
fn descriptors_of_other_scenes_are_not_found() {
    run_with_server(async |fixture| {
        for scene in [fixture.previous_scene, SceneId::default()] {
            let result = fixture.connection.fetch_descriptor(scene).await;
            assert_eq!(result.err(), Some(RpcError::NotFound), "scene {scene}");
        }
    });
}

#[test]
fn files_outside_active_scene_are_not_found() {
    run_with_server(async |fixture| {
        for (scene, text) in [
            (fixture.previous_scene, PREVIOUS_MODEL),
            (fixture.active_scene, PREVIOUS_MODEL),
            (fixture.active_scene, UNRELATED_FILE),
        ] {
            let result = fixture.read_file(scene, text).await;
            assert_eq!(result, Err(RpcError::NotFound), "file {text:?} of scene {scene}");
        }
    });
}

#[test]
fn later_load_supersedes_one_that_is_still_being_read() {
    run_with_server(async |Fixture { connection, client, .. }| {
        let later_client = client.connect_to_leader().await.unwrap();
        let later_load = async {
            tokio::time::sleep(Duration::from_millis(500)).await;
            later_client.wait_for_next_load().await
        };
        tokio::select! {
            result = connection.wait_for_next_load() => result.unwrap(),
            result = later_load => panic!("the later load was superseded: {result:?}"),
        }
    });
}
