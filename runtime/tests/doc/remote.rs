// The set-up that the doc examples of the module `remote` share. Each includes this file in a hidden line.

pub use std::time::Duration;

pub use actorscope_runtime::{remote::*, *};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Restock(pub u32);

impl Message for Restock {
    const NAME: &str = "shop.Restock";
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct InStock;

impl Message for InStock {
    const NAME: &str = "shop.InStock";
}

impl Question for InStock {
    type Reply = u32;
}

pub enum StockCommand {
    Add(u32),
    Count(ReplyTo<u32>),
}

struct Stock(u32);

impl Actor for Stock {
    type Message = StockCommand;

    async fn handle(&mut self, command: StockCommand, _: &mut Context<Self>) -> Result<(), Failure> {
        match command {
            StockCommand::Add(items) => self.0 += items,
            StockCommand::Count(reply) => reply.send(self.0),
        }
        Ok(())
    }
}

/// Listens on a free loopback port, with a `Stock` exposed as `stock`.
pub async fn listen(system: &ActorSystem) -> Listener {
    let exposed = Exposed::new("stock", &system.spawn(|| Stock(0)).unwrap())
        .tell(|Restock(items)| StockCommand::Add(items))
        .ask(|InStock, reply| StockCommand::Count(reply));
    Listener::builder().expose(exposed).bind(system).await.unwrap()
}

/// A new authority, a certificate that it has signed, and that certificate's key, all as PEM.
pub fn certificates_for_loopback() -> (String, String, String) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    (authority.pem(), certificate.pem(), key.serialize_pem())
}
