# An MCP server on stdio. It lists the file `tools`, on the third of three pages. A tool's name says what it does.
# With the argument `new` it knows only the protocol without `initialize`. It ignores what it does not know.
echo $$ > server
echo "Starting up..."

result() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
error() { printf '{"jsonrpc":"2.0","id":%s,"error":{"code":%s,"message":"%s"}}\n' "$id" "$1" "$2"; }
say() { result '{"content":[{"type":"text","text":"'"$1"'"}]}'; }

while read -r line; do
    printf '%s\n' "$line" >> received
    id=${line#*\"id\":}
    id=${id%%,*}
    case $1$line in
    new*'"initialize"'*) error -32601 "no such method" ;;
    new*'"server/discover"'*)
        result '{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"ttlMs":0,"cacheScope":"private"}' ;;
    *'"initialize"'*)
        result '{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"cursor":"last"'*) result '{"tools":'"$(cat tools)"'}' ;;
    *'"cursor":"empty"'*) result '{"tools":[],"nextCursor":"last"}' ;;
    *'"tools/list"'*) result '{"tools":[],"nextCursor":"empty"}' ;;
    *'"name":"replay"'*) result "$(cat result)" ;;
    *'"name":"noisy"'*) printf 'Connecting...\n\n{"level":"info"}\n'; say quiet ;;
    *'"name":"die"'*) sleep 600 & echo "out of memory" >&2; exit 7 ;;
    *'"name":"hold"'*) held=$id ;;
    *'"name":"release"'*) (id=$held; say late); say fresh ;;
    *'"name":"reject"'*) error -32602 "no such order" ;;
    *'"name":"break"'*) error -32603 "the database is gone" ;;
    *'"tools/call"'*) say hello ;;
    esac
done

if [ "$1" = stubborn ]; then
    trap 'echo TERM > signalled' TERM
    for _ in $(seq 600); do sleep 1; done
fi
