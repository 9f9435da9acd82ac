//! Archives that an engine downloads.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

/// A file or a folder as a compressed archive.
pub fn pack(path: &Path) -> Vec<u8> {
    let mut tar = Command::new("tar");
    tar.args(["-czf", "-"]).arg(path.file_name().unwrap()).current_dir(path.parent().unwrap());
    tar.output().unwrap().stdout
}

/// Serves files by their names, and returns the address of their folder.
pub fn serve(files: Vec<(&'static str, Vec<u8>)>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let (_, file) = files.iter().find(|(name, _)| request[0].contains(name)).unwrap();
            let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", file.len());
            let _ = stream.write_all(&[head.as_bytes(), file].concat());
        }
    });
    address
}
