#!/bin/sh
# Makes an authority, certificates for the service and for a client, and a token for each role.
#
#   make-secrets.sh FOLDER [HOST...]    HOST: each name or address by which clients reach it
set -eu
[ $# -ge 1 ] || { echo "usage: make-secrets.sh FOLDER [HOST...]" >&2; exit 2; }
# The folder keeps others out. Its files must be readable by the containers' own users.
mkdir -m 700 "$1"
cd "$1"
shift

names=DNS:localhost,IP:127.0.0.1
for host in "$@"; do
  case $host in
    *:*) names=$names,IP:$host ;;
    *[!0-9.]*) names=$names,DNS:$host ;;
    *) names=$names,IP:$host ;;
  esac
done

certify() { # NAME OPTION...
  name=$1
  shift
  said=$(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 825 \
    -subj "/CN=adr $name" -keyout "$name.key" -out "$name.crt" "$@" 2>&1) \
    || { echo "$said" >&2; exit 1; }
}
signed="-CA ca.crt -CAkey ca.key -addext basicConstraints=critical,CA:FALSE"
certify ca -addext keyUsage=critical,keyCertSign
certify server $signed -addext extendedKeyUsage=serverAuth -addext "subjectAltName=$names"
certify client $signed -addext extendedKeyUsage=clientAuth

for role in read submit train administer; do
  openssl rand -hex 32 >"$role.token"
  echo "$role $(cat "$role.token")" >>tokens
done
printf %s "$(openssl rand -hex 32)" >ray.token
printf %s "$(openssl rand -hex 32)" >postgres.password
chmod 644 server.crt server.key tokens ray.token postgres.password
