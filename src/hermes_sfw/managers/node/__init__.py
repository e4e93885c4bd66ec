"""The managers that install from npm's registry: npm, pnpm, yarn and bun."""
