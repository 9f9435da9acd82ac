# shellcheck shell=bash disable=SC2154 # sandbox.sh sets $work, $root and $tools.
# A Docker engine, and the images. No registry is asked: other projects' images are stood in for by their programs.

start_docker() {
  echo '{}' >"$work/docker.json"
  mkdir -p /etc/docker "$work/etc-docker"
  mount --bind "$work/etc-docker" /etc/docker
  serve docker dockerd --data-root "$work/docker" --config-file "$work/docker.json"
  await "the Docker engine" docker info
}

# put IMAGE PROGRAM PATH: adds a program and its libraries to an image's files.
put() {
  local files=$work/images/$1
  install -D "$2" "$files/$3"
  { ldd "$2" 2>/dev/null || true; } | grep -o '/[^ ]*' | while read -r library; do
    if [[ $library == */ld-linux* ]]; then echo "$library"; else echo "/lib/${library##*/}"; fi |
      xargs -I{} install -D "$library" "$files{}"
  done || true
  # Some static programs name a loader all the same.
  cp --parents --dereference /lib*/ld-linux*.so.* "$files"
}

# import IMAGE NAME [INSTRUCTION...]
import() {
  local files=$work/images/$1 name=$2 changes=()
  shift 2
  for change in 'ENV PATH=/usr/local/bin:/bin' "$@"; do changes+=(--change "$change"); done
  tar -C "$files" -c . | docker import "${changes[@]}" - "$name" >/dev/null
}

# stand_in PROGRAM NAME [INSTRUCTION...]
stand_in() {
  put "$1" "$(command -v "$1")" "/usr/local/bin/$1"
  import "$@"
}

# The image that a file names for a program.
image_of() { grep -m 1 -oP "image: \"?\\K[^ \"]*\\b$1:[^ \"]+" "$2"; }

build_rondo_image() {
  rondo_image=rondo:$(rondo --version | cut -d ' ' -f 2)
  import tree rondo-tree
  DOCKER_BUILDKIT=1 docker build --quiet --build-arg TREE=rondo-tree --tag "$rondo_image" - <"$root/Dockerfile" >/dev/null
  expect "$(docker inspect --format '{{.Config.User}}' "$rondo_image")" '^65532:65532$'
  expect "$(docker run --rm --network none --entrypoint helm "$rondo_image" version --short)" '^v[0-9]'
}

# `function` has a shell and Eno's default command; `bare` has one program and nothing else.
build_function_images() {
  local busybox=$tools/debian/bin/busybox files=$work/images
  install -D "$busybox" "$files/function/bin/busybox"
  for applet in $("$busybox" --list | grep -vx busybox); do ln -s busybox "$files/function/bin/$applet"; done
  install "$root/tests/cluster/synthesize" "$files/function/bin/"
  import function function:1 'ENV FROM_IMAGE=image' 'ENTRYPOINT ["false"]'
  import function pause:1 'ENTRYPOINT ["sleep", "100000"]'
  install -d -m 777 "$files/function/volume"
  import function with-volume:1 'VOLUME /volume'

  install -D "$busybox" "$files/bare/bin/cat"
  echo '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "from-bare"}}' >"$files/bare/output.json"
  import bare bare:1
}
