//! The publishers' release files, checked against their published checksums.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use ring::digest::{Algorithm, Context, SHA256, SHA512};

use super::Program;
use super::error::InstallError;
use super::staging::Staging;
use super::system::{self, tool};
use super::version::{HELM, KUBERNETES, NATS, Need};

pub(super) struct Release {
    /// The URL of the folder that holds `file` and `checksums`.
    base: String,
    file: String,
    checksums: String,
    algorithm: &'static Algorithm,
    /// Where the programs are in the archive; `None` if the file is the program itself.
    folder_in_archive: Option<String>,
}

impl Release {
    pub(super) fn of(need: Need) -> Release {
        let (os, processor) = system::platform();
        let origin = match system::variable("RONDO_DOWNLOAD_MIRROR") {
            Some(mirror) => format!("{}/", mirror.to_string_lossy().trim_end_matches('/')),
            None => "https://".into(),
        };
        match need.program {
            Program::Etcd | Program::ApiServer => {
                let tag = format!("envtest-v{KUBERNETES}");
                Release {
                    base: format!("{origin}github.com/kubernetes-sigs/controller-tools/releases/download/{tag}"),
                    file: format!("{tag}-{os}-{processor}.tar.gz"),
                    checksums: format!("{tag}-{os}-{processor}.tar.gz.sha512"),
                    algorithm: &SHA512,
                    folder_in_archive: Some("controller-tools/envtest".into()),
                }
            }
            Program::Helm => Release {
                base: format!("{origin}get.helm.sh"),
                file: format!("helm-v{HELM}-{os}-{processor}.tar.gz"),
                checksums: format!("helm-v{HELM}-{os}-{processor}.tar.gz.sha256sum"),
                algorithm: &SHA256,
                folder_in_archive: Some(format!("{os}-{processor}")),
            },
            Program::ControllerManager | Program::Kubectl => Release {
                base: format!("{origin}dl.k8s.io/release/v{}/bin/{os}/{processor}", need.kubernetes),
                file: need.program.to_string(),
                checksums: format!("{}.sha256", need.program),
                algorithm: &SHA256,
                folder_in_archive: None,
            },
            Program::Nats => Release {
                base: format!("{origin}github.com/nats-io/nats-server/releases/download/v{NATS}"),
                file: format!("nats-server-v{NATS}-{os}-{processor}.tar.gz"),
                checksums: "SHA256SUMS".into(),
                algorithm: &SHA256,
                folder_in_archive: Some(format!("nats-server-v{NATS}-{os}-{processor}")),
            },
        }
    }

    pub(super) fn url(&self) -> String {
        format!("{}/{}", self.base, self.file)
    }

    /// Downloads, verifies and unpacks the release. Returns the folder that holds the programs.
    pub(super) fn fetch(&self, staging: &Staging) -> Result<PathBuf, InstallError> {
        let published = self.published_checksum(staging)?;
        let path = self.download(&self.file, staging)?;
        let actual = digest(&path, self.algorithm)
            .map_err(|source| InstallError::ReadDownload { file: self.file.clone(), source })?;
        if !actual.eq_ignore_ascii_case(&published) {
            return Err(InstallError::WrongChecksum { url: self.url(), actual, published });
        }

        let Some(folder) = &self.folder_in_archive else {
            fs::set_permissions(&path, Permissions::from_mode(0o755))
                .map_err(|source| InstallError::MakeExecutable { file: self.file.clone(), source })?;
            return Ok(staging.path().into());
        };
        let mut tar = tool("tar").ok_or(InstallError::MissingTool("tar"))?;
        // `-o`: root would otherwise give the files to whoever has the publisher's user id.
        staging.run(tar.args(["-xzof", &self.file]))?;
        Ok(staging.path().join(folder))
    }

    fn published_checksum(&self, staging: &Staging) -> Result<String, InstallError> {
        let path = self.download(&self.checksums, staging)?;
        let checksums = fs::read_to_string(path)
            .map_err(|source| InstallError::ReadDownload { file: self.checksums.clone(), source })?;
        match checksum_of(&self.file, &checksums) {
            Some(checksum) => Ok(checksum.into()),
            None => Err(InstallError::NoChecksum { checksums: self.checksums.clone(), file: self.file.clone() }),
        }
    }

    fn download(&self, name: &str, staging: &Staging) -> Result<PathBuf, InstallError> {
        let url = format!("{}/{name}", self.base);
        let mut command = downloader()?;
        command.args([name, &url]);
        staging.run(&command).map_err(|source| InstallError::Download { url, source: Box::new(source) })?;
        Ok(staging.path().join(name))
    }
}

/// A command that lacks only the output file and the URL, and gives up on a stalled transfer.
fn downloader() -> Result<Command, InstallError> {
    let downloaders = [
        ("curl", "-fsSL --proto-redir =https --retry 2 --connect-timeout 20 --speed-time 60 --output"),
        ("wget", "-nv -t 2 -T 60 -O"),
    ];
    for (name, flags) in downloaders {
        if let Some(mut command) = tool(name) {
            command.args(flags.split(' '));
            return Ok(command);
        }
    }
    Err(InstallError::MissingTool("curl or wget"))
}

/// Reads `sha256sum`'s format, in which the name may have a folder or a `*` before it, or a checksum on its own.
fn checksum_of<'a>(file: &str, checksums: &'a str) -> Option<&'a str> {
    checksums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let checksum = words.next()?;
        let is_hexadecimal = checksum.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_for_file = words.next().is_none_or(|name| name.rsplit(['/', '*']).next() == Some(file));
        (is_hexadecimal && is_for_file).then_some(checksum)
    })
}

fn digest(path: &Path, algorithm: &'static Algorithm) -> io::Result<String> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    let mut context = Context::new(algorithm);
    loop {
        let chunk = file.fill_buf()?;
        if chunk.is_empty() {
            break;
        }
        context.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(data_encoding::HEXLOWER.encode(context.finish().as_ref()))
}
