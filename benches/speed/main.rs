//! Rondo beside a bare client and its peers: `cargo bench --bench speed`. docs/performance.md has the method.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod archive;
mod bulk;
mod chart;
mod commands;
mod eno;
mod fan_out;
mod figures;
mod fleet;
mod floor;
mod multitude;
mod page;
mod peers;
mod reaction;
mod releases;
mod rig;
mod rollout;
mod scaling;
mod schemas;
#[path = "../../tests/system/support/mod.rs"]
#[allow(dead_code, unused_imports)]
mod support;
mod targets;
mod upkeep;
mod usage;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use self::figures::Figures;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Workload {
    /// One Composition of 2,000 objects
    Large,
    /// One of 20,000
    Huge,
    /// 1,000 apps, and how soon Rondo reacts among them
    Fleet,
    /// Changing one object in each of 500 apps, and deleting the apps
    Upkeep,
    /// 100 releases of a small chart, and 20 of --large-chart, beside helm
    Releases,
    /// 10,000 apps
    Crowd,
    /// 5,000 and 100,000 apps of one ConfigMap
    Multitude,
    /// 500 apps, also as typed instances, and beside --kro and --flux
    Peers,
    /// The preflight of a change to 1,000 apps, and the change undone
    Rollout,
    /// `render`, `diff` and `status` for 20 and 1,000 apps, and a standby's takeover
    Commands,
    /// An API of 19,000 fields, and edits of 40 and 200 Synthesizers
    Schemas,
    /// 200 apps, each with a target cluster of its own
    Targets,
    /// One more match of a selector that has 2,000
    FanOut,
    /// The web page, with 100 and 10,000 Compositions
    Page,
    /// One and four workers
    Scaling,
    /// 100 apps from an image, beside Eno; it needs --eno, and root
    Eno,
}

#[derive(Parser)]
struct Args {
    /// [default: all]
    workloads: Vec<Workload>,
    /// How often each is run
    #[arg(long, default_value = "3", value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// A folder with static builds of eno-controller and eno-reconciler
    #[arg(long, value_name = "FOLDER")]
    eno: Option<PathBuf>,
    /// A folder with the program kro, and its CRDs as crds.yaml
    #[arg(long, value_name = "FOLDER")]
    kro: Option<PathBuf>,
    /// A folder with the program kustomize-controller, and its CRDs and those of its sources as crds.yaml
    #[arg(long, value_name = "FOLDER")]
    flux: Option<PathBuf>,
    /// The folder of a chart that installs with its default values, several times in one cluster
    #[arg(long, value_name = "FOLDER")]
    large_chart: Option<PathBuf>,
    /// Time this program in place of the one that cargo has built
    #[arg(long, value_name = "PROGRAM")]
    rondo: Option<PathBuf>,
    /// Leave out kubectl and helm
    #[arg(long)]
    no_peers: bool,
    /// Draw the times of the run in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let args = Args::parse();
    if let Some(program) = &args.rondo {
        rig::OTHER_BUILD.get_or_init(|| program.canonicalize().unwrap());
    }
    let mut all = Vec::new();
    for workload in Workload::value_variants() {
        if !args.workloads.is_empty() && !args.workloads.contains(workload) {
            continue;
        }
        let rounds = |title: &str, round: &dyn Fn(&mut Figures, usize)| {
            let mut figures = Figures::new(title);
            for number in 0..args.rounds.into() {
                round(&mut figures, number);
            }
            figures
        };
        let bulk = |objects| move |figures: &mut Figures, number| bulk::round(figures, number, objects, !args.no_peers);
        let fleet = |apps| move |figures: &mut Figures, number| fleet::round(figures, number, apps);
        let figures = match (workload, &args.eno) {
            (Workload::Large, _) => rounds("One Composition of 2,000 objects", &bulk(2_000)),
            (Workload::Huge, _) => rounds("One Composition of 20,000 objects", &bulk(20_000)),
            (Workload::Fleet, _) => rounds("1,000 apps", &fleet(1_000)),
            (Workload::Upkeep, _) => rounds("Changing and deleting 500 apps", &upkeep::round),
            (Workload::Releases, _) => rounds("Releases of a chart", &|figures, number| {
                releases::round(figures, number, args.large_chart.as_deref())
            }),
            (Workload::Commands, _) => rounds("Commands", &|figures, _| commands::round(figures)),
            (Workload::Schemas, _) => rounds("Typed APIs", &|figures, _| schemas::round(figures)),
            (Workload::Targets, _) => rounds("200 target clusters", &|figures, _| targets::round(figures)),
            (Workload::Crowd, _) => rounds("10,000 apps", &fleet(10_000)),
            (Workload::Multitude, _) => rounds("Apps of one ConfigMap", &|figures, _| multitude::round(figures)),
            (Workload::Peers, _) => rounds("500 apps", &|figures, number| {
                peers::round(figures, number, args.kro.as_deref(), args.flux.as_deref())
            }),
            (Workload::Rollout, _) => rounds("A change to 1,000 apps", &|figures, _| rollout::round(figures, 1_000)),
            (Workload::FanOut, _) => {
                rounds("A fan-out over 2,000 matches", &|figures, _| fan_out::round(figures, 2_000))
            }
            (Workload::Page, _) => rounds("The web page", &|figures, _| page::round(figures)),
            (Workload::Scaling, _) => rounds("More workers", &|figures, _| scaling::round(figures)),
            (Workload::Eno, Some(folder)) => {
                rounds("100 apps from an image", &|figures, _| eno::round(figures, folder))
            }
            (Workload::Eno, None) => {
                println!("Eno is left out: --eno names a folder of its programs.");
                continue;
            }
        };
        println!("{figures}");
        all.push(figures);
    }
    if let Some(file) = args.chart {
        std::fs::write(file, chart::draw(&all)).unwrap();
    }
}
