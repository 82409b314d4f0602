# Unity. mlagents-envs needs an old protobuf, so it lives in a small second environment that sees the first.

UNITY_VENV := .venv-unity
UNITY_PYTHON := $(UNITY_VENV)/bin/python
HEADLESS_PLAYER := unity_project/Builds/headless/sonoguide-player
HEADLESS_SOURCES := $(shell find unity_project/Headless unity_project/Assets/Sonoguide/Core -type f ! -name '*.meta')
SITE_PACKAGES := -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
UNITY_EDITOR ?= Unity

.PHONY: unity test-unity unity-player

unity: $(UNITY_VENV)/.installed $(HEADLESS_PLAYER)

test-unity: $(VENV)/.installed-dev unity
	$(UNITY_PYTHON) -m pytest tests/pyenv/unity

unity-player:
	@command -v "$(UNITY_EDITOR)" >/dev/null || { echo "Set UNITY_EDITOR to the Unity editor's executable." >&2; exit 1; }
	"$(UNITY_EDITOR)" -batchmode -quit -projectPath unity_project -executeMethod Sonoguide.Editor.PlayerBuilder.Build -logFile -

$(UNITY_VENV)/.installed: $(VENV)/.installed unity_project/requirements.txt
	$(PYTHON) -m venv --clear --without-pip $(UNITY_VENV)
	$(PYTHON) -c 'import sysconfig; print("import site; site.addsitedir(%a)" % sysconfig.get_path("purelib"))' \
		> "$$($(UNITY_PYTHON) $(SITE_PACKAGES))/default-environment.pth"
	$(UNITY_PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps --ignore-installed \
		--ignore-requires-python --requirement unity_project/requirements.txt
	printf '#!/bin/sh\nexec "$$(dirname "$$0")/python" -P -m sonoguide "$$@"\n' > $(UNITY_VENV)/bin/sonoguide
	chmod +x $(UNITY_VENV)/bin/sonoguide
	ln -s ../../$(HEADLESS_PLAYER) $(UNITY_VENV)/bin/
	touch $@

$(HEADLESS_PLAYER): $(HEADLESS_SOURCES)
	sh unity_project/Headless/build.sh
