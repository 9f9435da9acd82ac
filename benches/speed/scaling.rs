//! The throughput of one worker process and of four, at work that mostly waits.

use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::{TcpListener, TcpStream};

use crate::figures::Figures;
use crate::floor;
use crate::rig::{Rig, composition, synthesizer, template};
use crate::support::*;

/// How long each piece of work waits.
const DELAY: Duration = Duration::from_millis(200);
/// How many Compositions are timed for each worker process.
const EACH: usize = 30;

pub fn round(figures: &mut Figures) {
    let rig = Rig::new();
    let kube = Kube::new(&rig.plane, "scaling");
    let script = format!("sleep {}; echo '{}'", DELAY.as_secs_f64(), resource_list(&[]));
    kube.apply(&synthesizer("synthesizer", json!({"command": ["sh", "-c", script]})));
    kube.apply(&synthesizer("applier", template(&[kv("@", "1")])));
    let slow = format!("--remote-kubeconfig={}", slow_target(&rig));
    for (role, others, flags) in [
        ("synthesizer", "watcher,slicer,applier", ["--concurrency-limit=1", "--image-runtime=local"]),
        ("applier", "watcher,synthesizer,slicer", ["--max-concurrent-reconciles=1", &slow]),
    ] {
        let _others = rig.rondo(&["--roles", others], "watching");
        let name = |processes: usize| format!("{processes} {role}{}", if processes > 1 { "s" } else { "" });
        for processes in [1, 4] {
            let start = || rig.rondo(&[&["--roles", role], &flags[..]].concat(), "running the");
            let _workers: Vec<_> = std::iter::repeat_with(start).take(processes).collect();
            let run = |batch: &str, count: usize| {
                let compositions =
                    (0..count).map(|index| composition(&format!("{role}-{processes}-{batch}{index}"), role));
                let applies = floor::prepare(&kube, compositions);
                rig.forget_events();
                let began = Instant::now();
                rig.floor.send(&applies);
                count as f64 / (rig.hear_from(count, "ready") - began).as_secs_f64()
            };
            run("warm", 3 * processes);
            figures.add(&name(processes), "a second", run("timed", EACH * processes));
        }
        figures.compare(&name(4), &name(1));
    }
}

/// A kubeconfig that reaches the API server through a relay which holds each request back.
fn slow_target(rig: &Rig) -> String {
    let server = rig.plane.url().trim_start_matches("https://").to_string();
    let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let kubeconfig = std::fs::read_to_string(rig.plane.kubeconfig()).unwrap();
    let file = rig.folder.path().join("slow");
    std::fs::write(&file, kubeconfig.replace(&server, &listener.local_addr().unwrap().to_string())).unwrap();
    let accept = async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, server.clone()));
        }
    };
    block_on(async { drop(tokio::spawn(accept)) });
    file.display().to_string()
}

/// Carries one connection, and delays everything that the client sends.
async fn relay(mut client: TcpStream, server: String) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut requests, mut to_client) = client.split();
    let (mut answers, mut to_server) = server.split();
    let delayed = async {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = requests.read(&mut buffer).await? {
            tokio::time::sleep(DELAY).await;
            to_server.write_all(&buffer[..length]).await?;
        }
        Ok(())
    };
    tokio::select! { ended = delayed => ended, ended = copy(&mut answers, &mut to_client) => ended.map(drop) }
}
