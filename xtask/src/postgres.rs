//! Finds a PostgreSQL server for the tests.

use std::any::Any;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use testcontainers::core::{IntoContainerPort, WaitFor};
use testcontainers::runners::SyncRunner;
use testcontainers::{GenericImage, ImageExt};

pub const HOW_TO_GET: &str =
    "Set TEST_DATABASE_URL, start Docker, or install PostgreSQL 15 or later.";
const IMAGE_VARIABLE: &str = "TEST_POSTGRES_IMAGE";
const READY: &str = "database system is ready to accept connections";

pub struct Database {
    pub url: String,
    pub origin: String,
    /// Stops the server when dropped.
    _server: Box<dyn Any>,
}

fn given() -> Option<Database> {
    let url = std::env::var("TEST_DATABASE_URL").ok()?;
    Some(Database { url, origin: "TEST_DATABASE_URL".into(), _server: Box::new(()) })
}

/// For benchmarks: with no container's network in between.
pub fn direct() -> Result<Database> {
    given()
        .map_or_else(installed, Ok)
        .context("set TEST_DATABASE_URL, or install PostgreSQL 15 or later")
}

pub fn find() -> Result<Option<Database>> {
    if let Some(database) = given() {
        return Ok(Some(database));
    }
    // An image that was asked for by name must work; the default one may be out of reach.
    if let Ok(image) = std::env::var(IMAGE_VARIABLE) {
        return container(&image)
            .with_context(|| format!("cannot run {IMAGE_VARIABLE}={image}"))
            .map(Some);
    }
    let database = container("postgres:15-alpine").or_else(|error| {
        eprintln!("No PostgreSQL container ({error}); trying installed server programs.");
        installed()
    });
    Ok(database.inspect_err(|error| eprintln!("No PostgreSQL server ({error:#}).")).ok())
}

fn container(image: &str) -> Result<Database> {
    let (name, tag) =
        image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, "latest"));
    let port = free_port()?;
    let container = GenericImage::new(name, tag)
        // The official image first starts a server that listens on no port.
        .with_wait_for(WaitFor::message_on_stderr(READY))
        .with_env_var("POSTGRES_HOST_AUTH_METHOD", "trust")
        .with_mapped_port(port, 5432.tcp())
        // It takes no password, so keep it off the network.
        .with_host_config_modifier(|host| {
            let bindings = host.port_bindings.iter_mut().flat_map(|ports| ports.values_mut());
            bindings
                .flatten()
                .flatten()
                .for_each(|binding| binding.host_ip = Some("127.0.0.1".into()));
        })
        .with_startup_timeout(Duration::from_secs(120))
        .start()?;
    let url = format!("postgres://postgres@127.0.0.1:{port}/postgres");
    Ok(Database { url, origin: format!("a container of {image}"), _server: Box::new(container) })
}

fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

fn installed() -> Result<Database> {
    let server = Cluster {
        programs: server_programs().context("initdb is not installed")?,
        folder: tempfile::tempdir()?,
    };
    let port = free_port()?;
    server.run(
        "initdb",
        &["--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale"],
    )?;
    let options = format!("-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=");
    server.run("pg_ctl", &["start", "--wait", "--log=log", "-o", &options])?;
    let origin = format!("a server from {}", server.programs.display());
    Ok(Database {
        url: format!("postgres://postgres@127.0.0.1:{port}/postgres"),
        origin,
        _server: Box::new(server),
    })
}

/// The first folder with version 15 or later: on the path, or where Debian keeps it.
fn server_programs() -> Option<PathBuf> {
    let on_path: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let version = |folder: &Path| -> Option<u32> {
        let output = Command::new(folder.join("initdb")).arg("--version").output().ok()?;
        let text = String::from_utf8(output.stdout).ok()?;
        text.split(|c: char| !c.is_ascii_digit()).find_map(|number| number.parse().ok())
    };
    let mut folders = on_path.into_iter().chain(debian.map(|entry| entry.path().join("bin")));
    folders.find(|folder| version(folder) >= Some(15))
}

struct Cluster {
    programs: PathBuf,
    folder: TempDir,
}

impl Cluster {
    fn run(&self, program: &str, arguments: &[&str]) -> Result<()> {
        let mut command = Command::new(self.programs.join(program));
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env("PGDATA", self.folder.path().join("data"));
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, chown};
            use std::os::unix::process::CommandExt;
            // PostgreSQL refuses to run as root.
            const NOBODY: u32 = 65_534;
            if [0, NOBODY].contains(&self.folder.path().metadata()?.uid()) {
                chown(&self.folder, Some(NOBODY), Some(NOBODY))?;
                command.uid(NOBODY).gid(NOBODY);
            }
        }
        let output = command.output()?;
        ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }
}
