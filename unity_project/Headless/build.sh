#!/bin/sh
# Builds unity_project/Builds/headless/sonoguide-player, with the .NET SDK on PATH or else one from conda-forge.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
builds=$(dirname "$here")/Builds

export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=true DOTNET_NOLOGO=1
export DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_ADD_GLOBAL_TOOLS_TO_PATH=false
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_CLI_HOME="$builds/home"

has_sdk() { "$1" --list-sdks 2>/dev/null | grep -Eq '^([89]|[1-9][0-9])\.'; }

if has_sdk dotnet; then
    dotnet=$(command -v dotnet)
else
    export DOTNET_ROOT="$builds/conda/lib/dotnet"
    dotnet=$DOTNET_ROOT/dotnet
    if ! has_sdk "$dotnet"; then
        if ! command -v micromamba >/dev/null; then
            echo "The headless player needs the .NET SDK, 8 or later. Put dotnet on PATH, or micromamba to fetch it." >&2
            exit 1
        fi
        micromamba create --quiet --yes --prefix "$builds/conda" --override-channels --channel conda-forge dotnet-sdk=8
    fi
fi

"$dotnet" build "$here/Player" --configuration Release --output "$builds/headless" --disable-build-servers --verbosity quiet

quoted() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }

# With diagnostics on, the runtime would open a debugging socket, and leave it behind if killed.
cat > "$builds/headless/sonoguide-player" <<LAUNCHER
#!/bin/sh
DOTNET_EnableDiagnostics=0 exec $(quoted "$dotnet") $(quoted "$builds/headless/Sonoguide.Player.dll") "\$@"
LAUNCHER
chmod +x "$builds/headless/sonoguide-player"
