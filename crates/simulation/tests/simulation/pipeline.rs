//! The bus, the synthesizer and the slicer.

use rondo_api::messages::{ApplyWork, Job};
use rondo_objects::identity::Key;
use rondo_schedule::watcher::Queued;
use rondo_slices::codec::Cipher;
use rondo_slices::synthesized::{self, Run};
use rondo_slices::{history, slicing};
use rondo_status::{inputs, lifecycle};

use crate::target::Spec;
use crate::world::World;

#[derive(Clone)]
pub enum Message {
    Synthesize(Job),
    Slice(Job, Box<Run>, Vec<Spec>),
    /// For one part, or for the whole if that is empty.
    Apply(String, ApplyWork),
}

/// No output has a secret.
pub struct NoKeys;

impl Cipher for NoKeys {
    fn seal(&self, _: &str, plain: &[u8]) -> (String, Vec<u8>) {
        (String::new(), plain.into())
    }

    fn open(&self, _: &str, _: &str, _: &[u8]) -> Option<Vec<u8>> {
        None
    }

    fn hash_key(&self) -> [u8; 32] {
        [0; 32]
    }
}

impl World {
    pub fn publish(&mut self, message: Message) {
        let delay = if matches!(message, Message::Slice(..)) { self.run_time } else { Default::default() };
        for _ in 0..self.copies() {
            self.bus.push((self.moment + delay, message.clone()));
        }
    }

    pub fn queued(&self, part: &str) -> Queued {
        let mut queued = Queued::default();
        for message in self.bus.iter().map(|(_, message)| message).chain(&self.in_hand) {
            match message {
                Message::Synthesize(job) | Message::Slice(job, ..) => _ = queued.syntheses.insert(job.into()),
                Message::Apply(of, work) => queued.passes.extend((of == part).then(|| Key::from(&work.job))),
            }
        }
        queued
    }

    /// Handles a message. One whose worker crashes comes again.
    pub fn handle(&mut self, index: usize) {
        let (_, message) = self.bus.remove(index);
        self.in_hand.push(message.clone());
        let done = match message {
            Message::Synthesize(job) => self.synthesize(job),
            Message::Slice(job, run, output) => self.slice(&job, &run, output),
            Message::Apply(part, work) => self.pass(&part, &work),
        };
        let message = self.in_hand.pop().filter(|_| done.is_none());
        self.bus.extend(message.map(|message| (self.moment, message)));
    }

    fn synthesize(&mut self, job: Job) -> Option<()> {
        if self.home.composition.as_ref().is_some_and(|composition| lifecycle::in_flight(composition, &job)) {
            let inputs = Some(vec![inputs::revision_of("input", &self.home.input_metadata())]);
            self.publish(Message::Slice(job, Box::new(Run { inputs, ..Run::default() }), self.home.input.0.clone()));
        }
        self.meanwhile()
    }

    fn slice(&mut self, job: &Job, run: &Run, output: Vec<Spec>) -> Option<()> {
        if let Some(composition) = self.home.composition.clone().filter(|found| lifecycle::in_flight(found, job)) {
            let contents =
                synthesized::contents(output.iter().map(Spec::manifest).collect(), false, &Default::default());
            let current = self.home.current_slices(&composition);
            let sliced =
                slicing::slice(&composition, &job.synthesis, contents, &current, &NoKeys, slicing::Layout::Packed)
                    .unwrap();
            let retained =
                history::retain(&sliced.behind, &self.home.slices(history::slices(&composition)), &NoKeys, job);
            self.meanwhile()?;
            for slice in sliced.created {
                if !self.home.slices.contains_key(&Key::of(&slice.metadata).name) {
                    self.write_slice(slice);
                }
            }
            self.meanwhile()?;
            let now = self.now().time;
            if self
                .update_status(|next| lifecycle::commit(next, job, run, (&sliced.names, &retained), &sliced.kinds, now))
                .is_some()
            {
                self.facts.outputs.insert(job.synthesis.clone(), output);
                self.facts.commits.push(job.synthesis.clone());
            }
            self.meanwhile()?;
        }
        let current =
            self.home.composition.as_ref().and_then(|composition| composition.status.current_synthesis.as_ref());
        if current.is_some_and(|current| current.uuid == job.synthesis && current.progress.is_none())
            && self.parts.is_empty()
        {
            self.publish(Message::Apply(String::new(), ApplyWork { job: job.clone(), ..Default::default() }));
        }
        Some(())
    }
}
