# /etc/actorscope.yml. docs/configuration.md has every setting.
dir: /run/actorscope
crashes:
  # On disk, so that the reports, and the incidents beside them, outlast a reboot.
  dir: /var/lib/actorscope
# Before you listen beyond loopback, set http.token_file and http.tls: see docs/security.md.
listen: 127.0.0.1:9464
