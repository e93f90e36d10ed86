process.once('exit', () => console.error(`peak-kilobytes ${process.resourceUsage().maxRSS}`));
