//! quinn with its default settings, on one stream for each peer. Each side has one thread.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use quinn::{ClientConfig, Endpoint, EndpointConfig, Incoming, ServerConfig, TokioRuntime};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use tokio::task::JoinSet;

use crate::{Job, Outcome, both_sides, udp_socket, udp_socket_at};

fn block_on<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

fn endpoint(socket: UdpSocket, server: Option<ServerConfig>) -> Outcome<Endpoint> {
    Ok(Endpoint::new(EndpointConfig::default(), server, socket, Arc::new(TokioRuntime))?)
}

fn server_config() -> Outcome<(ServerConfig, CertificateDer<'static>)> {
    let identity = rcgen::generate_simple_self_signed(["t3".to_string()])?;
    let certificate = identity.cert.der().clone();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der()).into();
    Ok((ServerConfig::with_single_cert(vec![certificate.clone()], key)?, certificate))
}

fn client_config(certificate: CertificateDer) -> Outcome<ClientConfig> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate)?;
    Ok(ClientConfig::with_root_certificates(roots.into())?)
}

pub fn transfer(job: Job) -> Outcome<usize> {
    let (server, certificate) = server_config()?;
    let client = client_config(certificate)?;
    let socket = udp_socket()?;
    let address = socket.local_addr()?;
    let senders = async {
        let mut tasks = JoinSet::new();
        for _ in 0..job.peers {
            let connecting =
                endpoint(udp_socket()?, None)?.connect_with(client.clone(), address, "t3")?;
            tasks.spawn(async move {
                let connection = connecting.await?;
                let mut stream = connection.open_uni().await?;
                for _ in 0..job.messages {
                    stream.write_all(job.message()).await?;
                }
                stream.finish()?;
                connection.closed().await;
                Ok(0)
            });
        }
        tasks.join_all().await.into_iter().sum()
    };
    let receivers = async {
        let endpoint = endpoint(socket, Some(server))?;
        let mut tasks = JoinSet::new();
        for _ in 0..job.peers {
            tasks.spawn(receive(endpoint.accept().await.ok_or("it has closed")?, io::sink()));
        }
        tasks.join_all().await.into_iter().sum()
    };
    both_sides(|| block_on(senders), || block_on(receivers))
}

async fn receive(incoming: Incoming, mut output: impl Write) -> Outcome<usize> {
    let connection = incoming.await?;
    let mut stream = connection.accept_uni().await?;
    let mut buffer = vec![0; 1 << 16];
    let mut bytes = 0;
    while let Some(length) = stream.read(&mut buffer).await? {
        output.write_all(&buffer[..length])?;
        bytes += length;
    }
    connection.close(0u32.into(), b"");
    // The connection's own task sends the close. Its draining time is not waited for.
    tokio::task::yield_now().await;
    Ok(bytes)
}

/// One end of a pipe from stdin to stdout, for `pipe_bulk.py`. The receiver writes the certificate.
pub fn pipe(mode: &str, address: SocketAddr, certificate_file: &Path) -> Outcome {
    block_on(async {
        if mode == "--quinn-receive" {
            let (config, certificate) = server_config()?;
            std::fs::write(certificate_file, certificate)?;
            let endpoint = endpoint(udp_socket_at(address)?, Some(config))?;
            eprintln!("listening");
            let stdout = std::fs::File::from(io::stdout().as_fd().try_clone_to_owned()?);
            return receive(endpoint.accept().await.ok_or("it has closed")?, stdout)
                .await
                .map(drop);
        }
        let config = client_config(std::fs::read(certificate_file)?.into())?;
        let endpoint = endpoint(udp_socket_at(([0; 4], 0).into())?, None)?;
        let connection = endpoint.connect_with(config, address, "t3")?.await?;
        let mut stream = connection.open_uni().await?;
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = io::stdin().read(&mut buffer)? {
            stream.write_all(&buffer[..length]).await?;
        }
        stream.finish()?;
        connection.closed().await;
        Ok(())
    })
}
