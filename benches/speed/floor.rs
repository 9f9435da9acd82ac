//! A bare client, which sends prepared requests and does not parse the answers.

use std::time::Instant;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Method, Request};
use rondo_devcluster::ControlPlane;

use crate::support::*;

/// The numbers of requests in flight that tuning tries.
const WIDTHS: [usize; 5] = [4, 8, 16, 32, 64];
/// How many objects each trial applies.
const TRIAL: usize = 300;

pub struct Floor {
    client: kube::Client,
    /// How many requests it has in flight.
    width: usize,
}

/// A request that is ready to send, so that building it is not timed.
pub struct Prepared {
    method: Method,
    path: String,
    body: Bytes,
}

/// A server-side apply of each object.
pub fn prepare(kube: &Kube, objects: impl IntoIterator<Item = Value>) -> Vec<Prepared> {
    let prepare = |object: Value| {
        let path =
            kube.path(&object).with("fieldManager", "floor").with("force", "true").with("fieldValidation", "Ignore");
        Prepared { method: Method::PATCH, path: path.as_str().into(), body: object.to_string().into() }
    };
    objects.into_iter().map(prepare).collect()
}

/// A deletion of each object.
pub fn prepare_deletions(kube: &Kube, objects: impl IntoIterator<Item = Value>) -> Vec<Prepared> {
    let prepare =
        |object| Prepared { method: Method::DELETE, path: kube.path(&object).as_str().into(), body: Bytes::new() };
    objects.into_iter().map(prepare).collect()
}

impl Floor {
    pub fn new(plane: &ControlPlane) -> Self {
        let connect = async {
            let config = rondo_kube::Config::load(Some(plane.kubeconfig()), None).unwrap();
            rondo_kube::Https::new(config).unwrap().client().await.unwrap()
        };
        Self { client: block_on(connect), width: 16 }
    }

    /// Finds its best concurrency for objects like these, which also warms the servers up for everybody.
    pub fn tune(&mut self, plane: &ControlPlane, objects: impl Fn(usize) -> Vec<Value>) {
        let mut trial = |name: String, width| {
            self.width = width;
            self.send(&prepare(&Kube::new(plane, &name), (0..).flat_map(&objects).take(TRIAL)))
        };
        trial("warm-up".into(), 64);
        // Interleaved, so that a slow moment does not rule a width out.
        let mut times = WIDTHS.map(|width| (0.0, width));
        for turn in 0..3 {
            for (time, width) in &mut times {
                *time += trial(format!("trial-{turn}-{width}"), *width);
            }
        }
        self.width = times.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1;
    }

    /// Sends the requests, and returns the seconds that they took.
    pub fn send(&self, requests: &[Prepared]) -> f64 {
        let send = async |Prepared { method, path, body }: &Prepared| {
            let request =
                Request::builder().method(method).uri(path).header("content-type", "application/apply-patch+yaml");
            let response = self.client.send(request.body(body.clone().into()).unwrap()).await.unwrap();
            let status = response.status();
            let answer = response.into_body().collect_bytes().await.unwrap();
            assert!(status.is_success(), "{answer:?}");
        };
        let began = Instant::now();
        block_on(stream::iter(requests).for_each_concurrent(self.width, send));
        began.elapsed().as_secs_f64()
    }
}
