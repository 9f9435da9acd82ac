//! A runaway template really stops. This is a binary of its own because it counts the threads of its process.
#![cfg(test)]
#![cfg(target_os = "linux")]

use std::{
    fs,
    time::{Duration, Instant},
};

use rondo_render::{Invocation, template};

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
    let call =
        |timeout| Invocation { composition: ().into(), inputs: vec![], optional_refs: vec![], env: vec![], timeout };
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
