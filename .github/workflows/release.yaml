# Publishes binaries, an image and the Helm chart when a tag such as v0.1.0 is pushed. Started by hand, it builds them
# and publishes nothing. It has never been run: tests/lint checks it with actionlint. See docs/contributing.md.
name: release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  chart:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Name the version and the image
        id: names
        run: |
          version=$(sed -n '0,/^version = /s/^version = "\(.*\)"/\1/p' Cargo.toml)
          if [[ $GITHUB_EVENT_NAME == push && $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but Cargo.toml has the version $version"
            exit 1
          fi
          printf '%s\n' "version=$version" "image=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"
      - name: Package the chart, with this image as its default
        env:
          VERSION: ${{ steps.names.outputs.version }}
          IMAGE: ${{ steps.names.outputs.image }}
        run: |
          sed -i "s|^  repository: \"\"|  repository: $IMAGE|" deploy/helm/values.yaml
          helm package deploy/helm --destination files
          helm template "files/virga-$VERSION.tgz" --kube-version 1.33.0 --set bucket.url=s3://b,zones.a.name=a |
            grep -F "$IMAGE:$VERSION"
      - uses: actions/upload-artifact@v6
        with:
          name: files-chart
          path: files
          if-no-files-found: error

  build:
    needs: chart
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      ARCH: ${{ matrix.arch }}
      VERSION: ${{ needs.chart.outputs.version }}
      TAG: ${{ needs.chart.outputs.image }}:${{ needs.chart.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build the image
        run: |
          docker build --file deploy/Dockerfile --tag "$TAG" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=$VERSION" .
          docker save --output "image-$ARCH.tar" "$TAG"
      # So Virga is compiled once, and the archive holds the very binary that the image does.
      - name: Take the binary out of it
        run: |
          name=virga-$VERSION-linux-$ARCH
          mkdir "$name" files
          docker cp "$(docker create "$TAG"):/usr/local/bin/virga" "$name/"
          cp LICENSE README.md "$name/"
          tar --create --gzip --owner 0 --group 0 --file "files/$name.tar.gz" "$name"
      - name: Write a record through the image with that binary, and read it back
        run: |
          virga=virga-$VERSION-linux-$ARCH/virga
          docker run --detach --name broker --read-only --publish 127.0.0.1:8080:8080 "$TAG" \
            dev --data-dir /var/cache/virga/data --create-topic greetings
          trap 'docker logs broker; docker rm --force broker' EXIT
          curl --fail --silent --retry 30 --retry-delay 1 --retry-all-errors http://127.0.0.1:8080/readyz
          echo hello | "$virga" produce greetings
          test "$("$virga" consume greetings)" = hello
      - uses: actions/upload-artifact@v6
        with:
          name: files-${{ matrix.arch }}
          path: files
          if-no-files-found: error
      - uses: actions/upload-artifact@v6
        with:
          name: image-${{ matrix.arch }}
          path: image-*.tar
          if-no-files-found: error
          retention-days: 3

  # Only this job may write, and it runs none of the repository's code.
  publish:
    needs: [chart, build]
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
      TAG: ${{ needs.chart.outputs.image }}:${{ needs.chart.outputs.version }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: image-*
          merge-multiple: true
      - uses: actions/download-artifact@v7
        with:
          pattern: files-*
          merge-multiple: true
          path: files
      - name: Push one image for both architectures
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in amd64 arm64; do
            docker load --input "image-$arch.tar"
            docker push "$TAG-$arch"
          done
          docker buildx imagetools create --tag "$TAG" "$TAG-amd64" "$TAG-arm64"
      - name: Publish the files
        working-directory: files
        run: |
          sha256sum virga-* >SHA256SUMS
          flags=(--verify-tag --generate-notes --notes "The image is \`$TAG\`.")
          [[ $GITHUB_REF_NAME != *-* ]] || flags+=(--prerelease)
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" virga-* SHA256SUMS
