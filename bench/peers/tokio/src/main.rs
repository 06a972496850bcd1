//! Tokio's side of the echo benchmarks. usage: tokio-echo PORT

use tokio::io::{AsyncReadExt, AsyncWriteExt, Result};
use tokio::net::{TcpListener, TcpStream};

async fn echo(mut link: TcpStream) -> Result<()> {
    link.set_nodelay(true)?;
    let mut buffer = [0; 1024];
    loop {
        match link.read(&mut buffer).await? {
            0 => return Ok(()),
            count => link.write_all(&buffer[..count]).await?,
        }
    }
}

async fn serve(port: String) -> Result<()> {
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    loop {
        tokio::spawn(echo(listener.accept().await?.0));
    }
}

fn main() -> Result<()> {
    let port = std::env::args().nth(1).expect("usage: tokio-echo PORT");
    let runtime = tokio::runtime::Runtime::new()?;
    runtime.block_on(runtime.spawn(serve(port)))?
}
