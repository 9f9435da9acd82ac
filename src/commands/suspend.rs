//! `rondo suspend` and `rondo resume` stop and restart the work on Compositions.

use std::process::ExitCode;

use anyhow::Result;
use rondo_inspect::actions::{self, OnComposition};
use rondo_objects::identity::Key;

use crate::screen;
use crate::session::{self, KubeFlags};

#[derive(clap::Args)]
pub struct Args {
    /// The Compositions, as NAME or NAMESPACE/NAME, or instances, as KIND/NAME
    #[arg(required = true, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    names: Vec<String>,
    #[command(flatten)]
    kube: KubeFlags,
}

pub fn run(args: Args, action: OnComposition) -> Result<ExitCode> {
    session::run(async {
        let (cluster, namespace) = args.kube.connect().await?;
        // All names are looked up first, so that nothing is changed if one is mistyped.
        let mut keys = Vec::new();
        for name in &args.names {
            let composition = session::find_composition(&cluster, name, &namespace).await?;
            keys.push(Key::of(&composition.metadata));
        }
        for key in keys {
            let done = actions::perform(&cluster, &key, |current| action.plan(current)).await?;
            screen::show(screen::printable(&format!("Composition {key} is {done}")))?;
        }
        Ok(ExitCode::SUCCESS)
    })
}
