//! What holds for a whole process, and so needs a binary of its own: runaway templates stop, and runs share memory.
#![cfg(test)]
#![cfg(target_os = "linux")]

use std::fs;
use std::time::{Duration, Instant};

use rondo_functions::{Invocation, template};

/// Each test wants the process to itself.
static ALONE: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

fn call(timeout: Duration) -> Invocation {
    Invocation { timeout, ..Invocation::default() }
}

async fn until_threads_are(count: usize) {
    let is_ours = |task: &fs::DirEntry| fs::read(task.path().join("comm")).is_ok_and(|name| name == b"rondo-render\n");
    let started = Instant::now();
    while fs::read_dir("/proc/self/task").unwrap().flatten().filter(is_ours).count() != count {
        assert!(started.elapsed() < Duration::from_secs(60), "there never were {count} threads");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn a_template_stops_at_its_time_limit_and_when_dropped() {
    let _alone = ALONE.lock().await;
    for source in [
        "{{ range 9223372036854775807 }}{{ end }}",
        "{{ $l := list }}{{ range 80 }}{{ $l = list $l $l }}{{ end }}{{ deepEqual $l $l }}",
        "{{ until 200000 | uniq }}",
    ] {
        let error = template::run(source, call(Duration::from_millis(200))).await.unwrap_err();
        assert_eq!(error.to_string(), "timed out after 200ms");
        until_threads_are(0).await;

        tokio::select! {
            _ = template::run(source, call(Duration::MAX)) => panic!("the template ended"),
            () = until_threads_are(1) => {}
        }
        until_threads_are(0).await;
    }
}

#[tokio::test]
async fn large_runs_share_one_limit_which_keeps_out_no_small_one() {
    let _alone = ALONE.lock().await;
    let large = "{{ $l := list }}{{ range 48 }}{{ $l = append $l (repeat 10000000 `a`) }}{{ end }}kind: A";
    let mut held = Vec::new();
    for _ in 0..4 {
        held.push(template::run(large, call(Duration::MAX)).await.unwrap());
    }
    let error = template::run(large, call(Duration::MAX)).await.unwrap_err();
    assert!(error.is_transient() && error.to_string().contains("limit of 2048 MiB of memory between them"), "{error}");
    template::run("kind: A", call(Duration::MAX)).await.unwrap();

    held.pop();
    until_threads_are(0).await;
    template::run(large, call(Duration::MAX)).await.unwrap();
}
